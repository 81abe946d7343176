package automation_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func TestAHungProbeKeepsOnlyItsWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls, release := NewStore(t), &List[string]{}, make(chan struct{})
		defer synctest.Wait()
		defer close(release)
		Put(t, store, added("a")...)
		work := Work(timed(calls, func(ctx context.Context, w *automation.Writer, item Item) error {
			if item.ID == "a" && len(calls.All()) == 1 {
				return errDown
			} else if item.ID == "a" {
				<-release
			}
			return Finish(ctx, w, item)
		}))
		work.Workers, work.HandleTimeout = 10, time.Second
		app := Start(t, store, duly.Config{}, work)
		Pass(time.Minute)
		app.Raise(added("b", "c")...)
		Pass(24 * time.Hour)
		Equal(t, "done", len(Stored[Done](t, store)), 2)
	})
}

func TestALanePanicKeepsTheBackoffOfOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, added("bad", "bad2", "odd")...)
		work := Work(timed(calls, func(_ context.Context, _ *automation.Writer, item Item) error {
			time.Sleep(map[string]time.Duration{"bad": 10 * time.Millisecond, "bad2": 17 * time.Millisecond}[item.ID])
			return errDown
		}))
		work.Workers, work.Lane = 5, func(item Item) string {
			if item.ID == "odd" {
				panic("no account")
			}
			return item.ID
		}
		Start(t, store, duly.Config{}, work)
		Pass(time.Minute)
		if n := len(calls.All()); n > 6 {
			t.Fatalf("%d calls in a minute, want 6", n)
		}
	})
}

func TestTheFirstItemIsNotBegunOnceItsRemovalIsSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		type queue = automation.Queue[string, int]
		Put(t, store, added("a")...)
		list := automation.NewTodoList("Jobs", dcb.NewFold(
			dcb.On(func(q *queue, e dcb.Event[Added]) { time.Sleep(5 * time.Second); q.Add(e.Data.Job, 0) }), // a long replay
			dcb.On(func(q *queue, e dcb.Event[Done]) { time.Sleep(time.Millisecond); q.Remove(string(e.Data)) }),
		))
		app := Start(t, store, duly.Config{}, automation.New("Work", list, timed(calls, Finish)))
		Pass(time.Second)
		app.Raise(Done("a"))
		Pass(time.Minute)
		Same(t, "calls", calls.All())
	})
}

func TestAnItemAddedAgainDuringItsCallKeepsItsPlaceInItsNewLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		type queue = automation.Queue[string, int]
		list := automation.NewTodoList("Jobs", dcb.NewFold(
			dcb.On(func(q *queue, e dcb.Event[Added]) { q.Add(e.Data.Job, min(int(e.Position), 2)) }),
			dcb.On(func(q *queue, e dcb.Event[Done]) { q.Remove(string(e.Data)) }),
		))
		Put(t, store, added("x")...)
		work := automation.New(
			"Work",
			list,
			timed(calls, taking(time.Second, func(ctx context.Context, w *automation.Writer, item Item) error {
				if item.Value == 1 {
					return nil
				}
				return Finish(ctx, w, item)
			})),
		)
		work.Workers, work.Lane = 4, func(item Item) string { return fmt.Sprint(item.Value) }
		app := Start(t, store, duly.Config{}, work)
		app.Raise(Done("x"), Added{Job: "x"}, Added{Job: "y"})
		Pass(time.Minute)
		Same(t, "calls", calls.All(), "x@0", "x@1", "y@2")
	})
}

func TestARestartDoesNotWaitForASlowCallOfAnotherLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, added("slow")...)
		work := Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			if item.ID == "slow" {
				time.Sleep(time.Hour)
			}
			return Finish(ctx, w, item)
		})
		work.Workers, work.Lane = 4, byLetter
		app := Start(t, store, duly.Config{}, work)
		app.Tell(ops.Instruction{Action: ops.Stop, Processor: "Work"})
		app.Tell(ops.Instruction{Action: ops.Restart, Processor: "Work"})
		app.Raise(added("a")...)
		Pass(30 * time.Minute)
		Equal(t, "done", len(Stored[Done](t, store)), 1)
	})
}

func TestARestartTriesAtOnceWhatFailedDuringTheStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, added("bad", "a")...)
		calls := &List[string]{}
		work := Work(timed(calls, taking(time.Second, func(ctx context.Context, w *automation.Writer, item Item) error {
			if len(calls.All()) <= 2 {
				return errDown
			}
			return Finish(ctx, w, item)
		})))
		work.Workers = 4
		app := Start(t, store, duly.Config{}, work)
		app.Tell(ops.Instruction{Action: ops.Stop, Processor: "Work"})
		Pass(time.Hour)
		app.Tell(ops.Instruction{Action: ops.Restart, Processor: "Work"})
		Pass(time.Minute)
		Same(t, "calls", sorted(calls), "a@0", "a@3600", "bad@0", "bad@3600")
	})
}

func TestAStopOfItsOwnIsNotReportedAgainAtTheRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, added("bad")...)
		work := Work(Logged(calls, func(ctx context.Context, w *automation.Writer, item Item) error {
			if len(calls.All()) == 1 {
				return errDown
			}
			time.Sleep(time.Minute)
			return Finish(ctx, w, item)
		}))
		work.OnFailure = always(automation.StopAutomation)
		app := Start(t, store, duly.Config{}, work)
		app.Tell(ops.Instruction{Action: ops.Restart, Processor: "Work"})
		Equal(t, "Failed events", len(Lifecycle[ops.Failed](app, "Work")), 1)
	})
}
