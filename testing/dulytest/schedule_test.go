package dulytest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/schedule"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/testing/dulytest"
)

type BooksClosed struct{ Day string }

func (BooksClosed) EventType() string { return "BooksClosed" }

func nightlyAt0230(missed schedule.Missed, handle func(context.Context, *automation.Writer, schedule.Tick) error) *schedule.Schedule {
	return schedule.New("CloseBooks", schedule.Config{Cron: "30 2 * * *", Zone: "Europe/Brussels", Missed: missed}, handle)
}

func closeBooks(ctx context.Context, w *automation.Writer, tick schedule.Tick) error {
	dulytest.OutsideCall(ctx, "mail", tick.Key("mail").String())
	return w.RaiseAsync(ctx, BooksClosed{tick.At.Format(time.DateOnly)}, tick.Key("closed"))
}

func closeBooksByTheClock(ctx context.Context, w *automation.Writer, tick schedule.Tick) error {
	_, err := w.Raise(ctx, BooksClosed{tick.At.Format(time.DateOnly)}, idempotency.NewKey(time.Now().String()))
	return err
}

func nightOf(day int) time.Time { return time.Date(2024, time.January, day, 1, 30, 0, 0, time.UTC) }

func TestAScheduleThroughCrashes(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		dulytest.Schedule(t, nightlyAt0230(schedule.RunAll, closeBooks)).
			WhenTimePasses(24*time.Hour).ThenEvents(BooksClosed{"2024-01-01"}).
			WhenDownFor(48*time.Hour).ThenTicks(nightOf(2), nightOf(3)).ThenNextTickAt(nightOf(4))
	})
}

func TestANightlyJobRunsOnceOnBothClockChanges(t *testing.T) {
	for _, eve := range []time.Time{time.Date(2024, 3, 30, 12, 0, 0, 0, time.UTC), time.Date(2024, 10, 26, 12, 0, 0, 0, time.UTC)} {
		dulytest.Schedule(t, nightlyAt0230(schedule.Skip, closeBooks)).GivenTime(eve).
			WhenTimePasses(24 * time.Hour).ThenEvents(BooksClosed{eve.AddDate(0, 0, 1).Format(time.DateOnly)}).
			WhenTickIsRedelivered().ThenNoEvents().ThenTicks()
	}
}

func TestAFailingScheduleStops(t *testing.T) {
	job := nightlyAt0230(schedule.RunOnce, func(context.Context, *automation.Writer, schedule.Tick) error {
		return errors.New("unbalanced")
	})
	job.OnFailure = func(context.Context, *automation.Writer, schedule.Tick, error) (automation.FailureAction, error) {
		return automation.StopAutomation, nil
	}
	dulytest.Schedule(t, job).WhenTimePasses(2 * time.Hour).ThenFailed("unbalanced").ThenStopped().ThenTicks()
}

func TestScheduleMistakesAreFound(t *testing.T) {
	mustFail(t, "WhenTickIsRedelivered", func(t testing.TB) {
		dulytest.Schedule(t, nightlyAt0230(schedule.RunAll, closeBooksByTheClock)).WhenTimePasses(2 * time.Hour).WhenTickIsRedelivered()
	}, "used another key")
	mustFail(t, "CheckCrashes", func(t testing.TB) {
		dulytest.CheckCrashes(t, func(t testing.TB) {
			dulytest.Schedule(t, nightlyAt0230(schedule.RunAll, closeBooksByTheClock)).WhenTimePasses(2 * time.Hour)
		})
	}, "CloseBooks stores BooksClosed")
	mustFail(t, "ThenNextTickAt", func(t testing.TB) {
		dulytest.Schedule(t, nightlyAt0230(schedule.RunAll, closeBooks)).ThenNextTickAt(nightOf(2))
	}, "+ 2024-01-01T01:30:00Z")
}

func ExampleSchedule() {
	fmt.Println(record(func(t testing.TB) {
		dulytest.Schedule(t, nightlyAt0230(schedule.RunOnce, closeBooks)).
			WhenDownFor(48*time.Hour).ThenTicks(nightOf(1), nightOf(2))
	}))
	// Output:
	// the completed ticks differ (-want +got):
	// - 2024-01-01T01:30:00Z
	//   2024-01-02T01:30:00Z
}
