package schedule_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/schedule"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/internal/processor"
)

// A deployment is one store and a clock, on which instances are stepped by hand.
type deployment struct {
	*testing.T
	backend duly.Backend
	now     time.Time
	ticks   []schedule.Tick
	// fail is what the handler returns.
	fail error
	app  *duly.App
}

func newDeployment(t *testing.T) *deployment {
	return &deployment{T: t, backend: openBackend(t), now: time.Date(2026, 6, 1, 0, 10, 0, 0, time.UTC)}
}

func openBackend(t testing.TB) *sqlite.Backend {
	t.Helper()
	backend, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "log.db"))
	must(t, err)
	t.Cleanup(func() { backend.Close() })
	return backend
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(backend duly.Backend, clock func() time.Time, job *schedule.Schedule) (*duly.App, error) {
	return duly.Build(backend, duly.Config{
		Name: "test", Clock: clock, Logger: slog.New(slog.DiscardHandler),
		Features: []duly.Feature{func(b *duly.Builder) { b.Add(job) }},
	})
}

func hourly(missed schedule.Missed) schedule.Config {
	return schedule.Config{Cron: "0 * * * *", Zone: "UTC", Missed: missed}
}

func (d *deployment) job(config schedule.Config) *schedule.Schedule {
	return schedule.New("Job", config, func(_ context.Context, _ *automation.Writer, tick schedule.Tick) error {
		d.ticks = append(d.ticks, tick)
		return d.fail
	})
}

// deploy replaces the running instance.
func (d *deployment) deploy(job *schedule.Schedule) {
	d.Helper()
	if d.app != nil {
		must(d, d.app.Stop(d.Context()))
	}
	app, err := build(d.backend, func() time.Time { return d.now }, job)
	must(d, err)
	d.app = app
	d.Cleanup(func() { must(d, app.Stop(context.Background())) })
	must(d, processor.RuntimeOf(app).Deploy(d.Context()))
}

func (d *deployment) setClock(clock string) {
	d.Helper()
	at, err := time.Parse(time.DateTime, "2026-06-01 "+clock)
	must(d, err)
	d.now = at
}

// expect steps at a time of day until the schedule would rest, and checks which
// ticks the handler was given.
func (d *deployment) expect(clock string, want ...string) processor.Outcome {
	d.Helper()
	d.setClock(clock)
	d.ticks = nil
	outcome := d.settle()
	var got []string
	for _, tick := range d.ticks {
		got = append(got, tick.At.Format("15:04"))
	}
	if !slices.Equal(got, want) {
		d.Fatalf("at %s the handler got %q, want %q (step error: %v)", clock, got, want, outcome.Err)
	}
	return outcome
}

func (d *deployment) settle() (outcome processor.Outcome) {
	d.Helper()
	for range 100 {
		if outcome = processor.RuntimeOf(d.app).Worker("Job").Step(d.Context()); outcome.Delay > 0 {
			return outcome
		}
	}
	d.Fatal("the schedule never rests")
	return outcome
}
