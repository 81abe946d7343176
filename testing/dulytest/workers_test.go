package dulytest_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/testing/dulytest"
)

// concurrently begins a test of five jobs in three lanes, with three workers.
func concurrently(t testing.TB, handle apptest.Handler) *dulytest.AutomationTest[string, int] {
	work := apptest.Work(handle)
	work.Workers, work.Lane = 3, func(item apptest.Item) string { return item.ID[:1] }
	var jobs []dcb.Payload
	for _, job := range []string{"a1", "b1", "c1", "a2", "b2"} {
		jobs = append(jobs, apptest.Added{Job: job})
	}
	return dulytest.Automation(t, work).Given(jobs...)
}

func TestConcurrentCallsEndInASeededOrder(t *testing.T) {
	course := func(seed uint64) string {
		var steps []string
		concurrently(t, func(ctx context.Context, w *automation.Writer, item apptest.Item) error {
			steps = append(steps, "+"+item.ID)
			defer func() { steps = append(steps, "-"+item.ID) }()
			return apptest.Finish(ctx, w, item)
		}).WithCallOrder(seed).WhenSettled().ThenItemsHandled(5).ThenTodo()
		apptest.Same(t, "the calls in flight at first", steps[:3], "+a1", "+b1", "+c1")
		apptest.Equal(t, "a lane's order", slices.Index(steps, "-a1") < slices.Index(steps, "+a2"), true)
		return strings.Join(steps, " ")
	}
	courses := map[string]bool{}
	for seed := range uint64(6) {
		apptest.Equal(t, "the course of the same seed", course(seed), course(seed))
		courses[course(seed)] = true
	}
	apptest.Equal(t, "seeds differ", len(courses) > 2, true)
}

func TestACrashCatchesSeveralCallsInFlight(t *testing.T) {
	most := 0
	dulytest.CheckCrashes(t, func(t testing.TB) {
		calls := 0
		concurrently(t, func(ctx context.Context, w *automation.Writer, item apptest.Item) error {
			calls++
			dulytest.OutsideCall(ctx, "pay", item.Key("pay").String())
			return apptest.Finish(ctx, w, item)
		}).WhenSettled()
		most = max(most, calls)
	})
	apptest.Equal(t, "the most calls of any run", most, 5+3)

	mustFail(t, "CheckCrashes", func(t testing.TB) {
		dulytest.CheckCrashes(t, func(t testing.TB) {
			concurrently(t, func(ctx context.Context, w *automation.Writer, item apptest.Item) error {
				key := item.Key("pay").String()
				if item.ID == "c1" {
					key = rand.Text()
				}
				dulytest.OutsideCall(ctx, "pay", key)
				return apptest.Finish(ctx, w, item)
			}).WhenSettled()
		})
	}, "crash 1 of", `another key for the call "pay" for item "c1"`)
}

func TestEventsCanBeComparedInAnyOrder(t *testing.T) {
	type done = apptest.Done
	concurrently(t, apptest.Finish).WhenSettled().ThenEventsInAnyOrder(done("c1"), done("b2"), done("b1"), done("a2"), done("a1"))
	mustFail(t, "ThenEventsInAnyOrder", func(t testing.TB) {
		concurrently(t, apptest.Finish).WhenSettled().ThenEventsInAnyOrder(done("c1"), done("b2"), done("b1"), done("a2"))
	}, `+ Done "a1"`)
}

func TestRedeliveryRepeatsEveryConcurrentCall(t *testing.T) {
	concurrently(t, apptest.Finish).WhenBatchRuns().ThenItemsHandled(5).WhenItemsAreRedelivered().ThenItemsHandled(5).ThenNoEvents()
}

func TestARateAndARetryAfterGoByTheTestsClock(t *testing.T) {
	work := apptest.Work(func(ctx context.Context, w *automation.Writer, item apptest.Item) error {
		if w.Now().Equal(dulytest.Epoch().Add(time.Second)) {
			return automation.RetryAfter(time.Minute, nil)
		}
		return apptest.Finish(ctx, w, item)
	})
	work.Workers, work.Rate = 10, automation.Rate{Calls: 2, Per: time.Second}
	dulytest.Automation(t, work).Given(apptest.Many("j", 4)...).
		WhenSettled().ThenItemsHandled(1).ThenWaiting(ops.WaitRate).ThenNextBatchIn(time.Second/2).
		WhenTimePasses(time.Second).ThenTodo("j2", "j3").ThenWaiting(ops.WaitRetryAfter).ThenNextBatchIn(time.Minute).
		WhenTimePasses(time.Minute).ThenTodo("j3").
		WhenTimePasses(time.Second).ThenTodo().ThenWaiting("")
}

func TestTimeInWhichNothingHappensCostsNoSteps(t *testing.T) {
	// At one poll in 10 seconds, these would pass the harness's limit on rounds.
	const decade = 10 * 365 * 24 * time.Hour
	list := apptest.JobList()
	dulytest.App(t, duly.Config{Features: []duly.Feature{func(b *duly.Builder) {
		for i := range 16 {
			b.Add(automation.New(fmt.Sprint("Work", i), list, apptest.Finish))
		}
	}}}).Given(apptest.Added{Job: "a", Due: dulytest.Epoch().Add(decade)}).
		WhenTimePasses(decade - time.Second).ThenNoEvents().
		WhenTimePasses(time.Second).ThenEvents(apptest.Done("a"))
	dulytest.Automation(t, apptest.Work(apptest.Finish)).WhenTimePasses(24*time.Hour + 3*time.Second).ThenNextBatchIn(7 * time.Second)
}
