package automation_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

// byLetter puts the jobs whose names begin with the same letter in one lane.
func byLetter(item Item) string { return item.ID[:1] }

func added(jobs ...string) (events []dcb.Payload) {
	for _, job := range jobs {
		events = append(events, Added{Job: job})
	}
	return events
}

func taking(duration time.Duration, handle Handler) Handler {
	return func(ctx context.Context, w *automation.Writer, item Item) error {
		time.Sleep(duration)
		return handle(ctx, w, item)
	}
}

// timed notes each call as "job@second".
func timed(calls *List[string], handle Handler) Handler {
	began := time.Now()
	return func(ctx context.Context, w *automation.Writer, item Item) error {
		calls.Add(fmt.Sprint(item.ID, "@", time.Since(began).Seconds()))
		return handle(ctx, w, item)
	}
}

func sorted(calls *List[string]) []string { return slices.Sorted(slices.Values(calls.All())) }

// An ownList is known to the loop only by its Due.
type ownList struct {
	*automation.QueueList[string, int]
}

// onBothLists runs a test on the ready-made list, and on one that must be asked.
func onBothLists(t *testing.T, test func(t *testing.T, work func(Handler) *automation.Automation[string, int])) {
	t.Run("ready-made", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, Work) }) })
	t.Run("own", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			test(t, func(handle Handler) *automation.Automation[string, int] {
				return automation.New("Work", ownList{JobList()}, handle)
			})
		})
	})
}

func TestACallThatEndsFreesItsWorkerAtOnce(t *testing.T) {
	onBothLists(t, func(t *testing.T, newWork func(Handler) *automation.Automation[string, int]) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, added("slow", "a", "b", "c", "d")...)
		work := newWork(timed(calls, func(ctx context.Context, w *automation.Writer, item Item) error {
			if time.Sleep(time.Second); item.ID == "slow" {
				time.Sleep(time.Minute)
			}
			return finishAsync(ctx, w, item)
		}))
		work.Workers = 3
		app := Start(t, store, duly.Config{}, work)
		Equal(t, "calls in flight", app.Status("Work").CallsInFlight, 3)
		Pass(30 * time.Second)
		Same(t, "calls", sorted(calls), "a@0", "b@0", "c@1", "d@1", "slow@0")
		status := app.Status("Work")
		Equal(t, "calls in flight", status.CallsInFlight, 1)
		Equal(t, "the oldest call", status.OldestCall.Item, "slow")
		Equal(t, "its age", time.Since(status.OldestCall.Since), 30*time.Second)
		Pass(time.Minute)
		Equal(t, "jobs done", len(Stored[Done](t, store)), 5)
		Equal(t, "items handled", app.Status("Work").ItemsHandled, 5)
	})
}

func TestTheItemsOfALaneFollowEachOther(t *testing.T) {
	onBothLists(t, func(t *testing.T, newWork func(Handler) *automation.Automation[string, int]) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, added("a1", "a2", "a3", "b1", "c1", "b2")...)
		work := newWork(timed(calls, taking(time.Second, finishAsync)))
		work.Workers, work.Lane = 10, byLetter
		Start(t, store, duly.Config{}, work)
		Pass(time.Minute)
		Same(t, "calls", sorted(calls), "a1@0", "a2@1", "a3@2", "b1@0", "b2@1", "c1@0")
	})
}

func TestRetryItemHoldsItsLaneAloneAlsoAfterARestart(t *testing.T) {
	onBothLists(t, func(t *testing.T, newWork func(Handler) *automation.Automation[string, int]) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, slices.Concat(added("bad"), Many("behind", 500), added("x1", "x2"))...)
		handle := timed(calls, failBad)
		start := func() *App {
			work := newWork(handle)
			work.Workers, work.Lane = 2, byLetter
			return Start(t, store, duly.Config{}, work)
		}
		app := start()
		Pass(35 * time.Second)
		Same(t, "calls", sorted(calls), "bad@0", "bad@10", "bad@30", "x1@0", "x2@0")
		status := app.Status("Work")
		Equal(t, "stuck items", status.ItemsStuck, 1)
		Equal(t, "why nothing begins", status.Waiting.Reason, ops.WaitBackoff)
		Equal(t, "for how long", time.Until(status.Waiting.Until), 35*time.Second)

		Must(t, app.Stop(t.Context()))
		app = start()
		Same(t, "calls after a restart", calls.All()[5:], "bad@35")
		app.Raise(Done("bad"))
		Same(t, "calls once it is removed", calls.All()[6:8], "behind0@35", "behind1@35")
		Equal(t, "backlog", app.Status("Work").Backlog, 0)
	})
}

func TestAnItemsLaneIsThatOfTheValueItWasAddedWith(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, Added{Job: "a"}, Added{Job: "b"}, Deferred{Job: "b"})
		work := Work(timed(calls, taking(time.Second, Finish)))
		work.Workers, work.Lane = 2, func(item Item) string { return fmt.Sprint(item.Value) }
		Start(t, store, duly.Config{}, work)
		Pass(time.Minute)
		Same(t, "calls", calls.All(), "a@0", "b@1")
	})
}

func TestAnOutageCostsOneCallForEachBackoff(t *testing.T) {
	for name, lane := range map[string]func(Item) string{"independent": nil, "in lanes": func(item Item) string { return item.ID }} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, calls, back := NewStore(t), &List[string]{}, time.Now().Add(time.Hour)
				Put(t, store, Many("j", 300)...)
				work := Work(Logged(calls, taking(time.Second, func(ctx context.Context, w *automation.Writer, item Item) error {
					if time.Now().Before(back) {
						return errDown
					}
					return Finish(ctx, w, item)
				})))
				work.Workers, work.Lane = 20, lane
				app := Start(t, store, duly.Config{}, work)
				Pass(time.Hour - time.Second)
				// Until the twentieth lane has failed, each that does frees a worker.
				if count := len(calls.All()); count < 20+15 || count > 2*20+15 {
					t.Errorf("%d calls in the outage, want those of the workers and 15 probes", count)
				}
				status := app.Status("Work")
				Equal(t, "state", status.State, ops.StateFailing)
				Equal(t, "why nothing begins", status.Waiting.Reason, ops.WaitBackoff)
				Pass(time.Until(status.Waiting.Until) + 16*time.Second)
				Equal(t, "jobs done soon after a probe worked", len(Stored[Done](t, store)), 300)
				Equal(t, "state", app.Status("Work").State, ops.StateRunning)
			})
		})
	}
}

func TestLanesThatAreKnownToFailHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, Many("bad", 2)...)
		work := Work(failBad)
		work.Workers, work.Lane = 2, func(item Item) string { return item.ID }
		app := Start(t, store, duly.Config{}, work)
		Pass(time.Hour)
		app.Raise(Many("good", 10)...)
		Equal(t, "jobs done at once", len(Stored[Done](t, store)), 10)
	})
}

func TestARateSpacesCallsEvenlyRetriesIncluded(t *testing.T) {
	for _, workers := range []int{0, 10} {
		onBothLists(t, func(t *testing.T, newWork func(Handler) *automation.Automation[string, int]) {
			store, calls := NewStore(t), &List[string]{}
			Put(t, store, added("bad", "a", "b")...)
			work := newWork(timed(calls, failBad))
			work.Workers, work.Rate, work.OnFailure = workers, automation.Rate{
				Calls: 2,
				Per:   time.Second,
			}, always(
				automation.ContinueAndRetryItemLater,
			)
			work.Pacing.DelayBeforeNextBatch = automation.Backoff(time.Millisecond, time.Millisecond)
			app := Start(t, store, duly.Config{}, work)
			Equal(t, "the wait", *app.Status("Work").Waiting, ops.Wait{Reason: ops.WaitRate, Until: time.Now().Add(time.Second / 2)})
			app.Tell(ops.Instruction{Action: ops.Restart, Processor: "Work"})
			Pass(2100 * time.Millisecond)
			// Each second has a margin of 10 ms.
			Same(t, "calls", calls.All(), "bad@0", "bad@0.5", "a@1.01", "b@1.51", "bad@2.02")
		})
	}
}

func TestAChangeOfHolderAddsOneCallAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, Many("j", 100)...)
		start := func() *App {
			work := Work(Logged(calls, Finish))
			work.Workers, work.Rate = 50, automation.Rate{Calls: 10, Per: time.Second}
			return Start(t, store, duly.Config{}, work)
		}
		first := start()
		start()
		Pass(401 * time.Millisecond)
		Must(t, first.Stop(t.Context()))
		Pass(598 * time.Millisecond)
		Equal(t, "calls in the second", len(calls.All()), 11)
	})
}

func TestRetryAfterSilencesEveryWorkerAndIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, added("a1", "b1", "a2", "c1")...)
		var told atomic.Bool
		work := Work(timed(calls, func(ctx context.Context, w *automation.Writer, item Item) error {
			if time.Sleep(time.Second); item.ID == "a1" && !told.Swap(true) {
				return fmt.Errorf("pay: %w", automation.RetryAfter(48*time.Hour, errDown))
			}
			time.Sleep(time.Second)
			return Finish(ctx, w, item)
		}))
		work.Workers, work.Lane = 2, byLetter
		work.OnFailure = func(_ context.Context, _ *automation.Writer, _ Item, cause error) (automation.FailureAction, error) {
			t.Errorf("OnFailure was told of %v", cause)
			return automation.RetryItem, nil
		}
		app := Start(t, store, duly.Config{}, work)
		Pass(time.Minute)
		app.Tell(ops.Instruction{Action: ops.Sweep, Processor: "Work"})
		status := app.Status("Work")
		Equal(t, "why nothing begins", status.Waiting.Reason, ops.WaitRetryAfter)
		Equal(t, "the cause", status.LastFailure.Error, "pay: retry after 1h0m0s: the gateway is down")
		Equal(t, "items failed", status.ItemsFailed, 0)
		Pass(2 * time.Hour)
		Same(t, "calls", sorted(calls), "a1@0", "a1@3601", "a2@3603", "b1@0", "c1@3601")
	})
}

func TestRetryAfterZeroTakesTheBackoffAndARestartEndsAnyWait(t *testing.T) {
	for _, workers := range []int{0, 5} {
		synctest.Test(t, func(t *testing.T) {
			store, calls := NewStore(t), &List[string]{}
			Put(t, store, Added{Job: "a"})
			work := Work(timed(calls, func(context.Context, *automation.Writer, Item) error {
				if len(calls.All()) < 4 {
					return automation.RetryAfter(0, nil)
				}
				return automation.RetryAfter(time.Hour, nil)
			}))
			work.Workers = workers
			app := Start(t, store, duly.Config{}, work)
			Pass(100 * time.Second)
			app.Tell(ops.Instruction{Action: ops.Restart, Processor: "Work"})
			Same(t, "calls", calls.All(), "a@0", "a@10", "a@30", "a@70", "a@100")
		})
	}
}

func TestAnItemThatIsAlwaysToldToWaitStarvesNoOtherLane(t *testing.T) {
	for _, wait := range []time.Duration{0, 10 * time.Second} {
		onBothLists(t, func(t *testing.T, newWork func(Handler) *automation.Automation[string, int]) {
			store := NewStore(t)
			Put(t, store, slices.Concat(added("bad", "behind"), Many("j", 100))...)
			work := newWork(func(ctx context.Context, w *automation.Writer, item Item) error {
				if item.ID == "bad" {
					return automation.RetryAfter(wait, errDown)
				}
				return taking(time.Second, Finish)(ctx, w, item)
			})
			work.Workers, work.Lane = 2, byLetter
			Start(t, store, duly.Config{}, work)
			Pass(30 * time.Minute)
			Equal(t, "jobs done", len(Stored[Done](t, store)), 100)
		})
	}
}

func TestADeadHoldersCallsAreNotShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, release := NewStore(t), make(chan struct{})
		defer synctest.Wait()
		defer close(release)
		Put(t, store, Added{Job: "a"})
		holder := Start(t, store, duly.Config{}, Work(func(context.Context, *automation.Writer, Item) error { <-release; return nil }))
		watcher := Start(t, store, duly.Config{HoldNoLeases: true}, Work(Finish))
		Pass(time.Second)
		Equal(t, "calls in flight", watcher.Status("Work").CallsInFlight, 1)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_ = holder.Stop(ended)
		status := watcher.Status("Work")
		Equal(t, "no call is shown", status.State == ops.StateUnassigned && status.CallsInFlight == 0 && status.OldestCall == nil, true)
	})
}

func TestAFailedQueuedWriteDiscardsOnlyThoseOfItsLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, added("a1", "a2", "a3", "b1", "b2")...)
		backend := &Faulty{Backend: store, OnAppend: func(
			ctx context.Context, requests []dcb.AppendRequest, next AppendFunc,
		) ([]dcb.Result, error) {
			if i := slices.IndexFunc(requests, func(r dcb.AppendRequest) bool { return strings.HasPrefix(r.Key, "done:a2") }); i >= 0 {
				results, _ := next(ctx, requests[:i]...)
				return results, dcb.ErrUnavailable
			}
			return next(ctx, requests...)
		}}
		work := Work(finishAsync)
		work.Workers, work.Lane = 3, byLetter
		Start(t, backend, duly.Config{}, work)
		Same(t, "done", slices.Sorted(slices.Values(Payloads[Done](t, store))), "a1", "b1", "b2")
	})
}

func TestAStopWaitsForEveryCallAndHoldsWhoeverAsksForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, added("a", "bad", "b", "later")...)
		work := Work(Logged(calls, taking(time.Minute, failBad)))
		work.Workers, work.OnFailure = 3, always(automation.StopAutomation)
		app := Start(t, store, duly.Config{}, work)
		Must(t, app.Stop(t.Context()))
		Equal(t, "jobs done", len(Stored[Done](t, store)), 2)
		Equal(t, "state on the next instance", Start(t, store, duly.Config{}, work).Status("Work").State, ops.StateStopped)
		Same(t, "calls", sorted(calls), "a", "b", "bad")
	})
}

func TestACallThatIgnoresItsCancellationKeepsOnlyItsLaneAndItsWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls, release := NewStore(t), &List[string]{}, make(chan struct{})
		defer synctest.Wait()
		defer close(release)
		Put(t, store, added("hangs", "held")...)
		work := Work(Logged(calls, func(ctx context.Context, w *automation.Writer, item Item) error {
			if item.ID == "hangs" {
				<-release
			}
			return Finish(ctx, w, item)
		}))
		work.Workers, work.Lane, work.HandleTimeout = 2, byLetter, time.Second
		app := Start(t, store, duly.Config{}, work)
		Pass(2 * time.Second)
		app.Raise(Added{Job: "other"})
		status := app.Status("Work")
		Equal(t, "state", status.State, ops.StateFailing)
		Equal(t, "overdue calls", status.CallsOverdue, 1)
		Equal(
			t,
			"the failure",
			status.LastFailure.Item == "hangs" && strings.Contains(status.LastFailure.Error, "ignores its cancellation"),
			true,
		)

		// Nobody else takes the lease, so it comes back to the instance that runs the call.
		app.Tell(ops.Instruction{Action: ops.HandOver, Processor: "Work"})
		Pass(time.Minute)
		Equal(t, "leases acquired", len(Lifecycle[ops.LeaseAcquired](app, "Work")), 2)
		Same(t, "calls", calls.All(), "hangs", "other")
		if err := app.Stop(context.Background()); err == nil || !strings.Contains(err.Error(), `still running item "hangs"`) {
			t.Errorf("Stop returned %v, want the item named", err)
		}
	})
}

func TestTheBookmarkCostsNoCommitForEachBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, moves := NewStore(t), &List[dcb.Position]{}
		Put(t, store, Many("j", 1000)...)
		backend := &Faulty{Backend: store, OnAppend: func(
			ctx context.Context, requests []dcb.AppendRequest, next AppendFunc,
		) ([]dcb.Result, error) {
			if move := requests[0].Bookmark; move != nil {
				moves.Add(move.To)
			}
			return next(ctx, requests...)
		}}
		Start(t, backend, duly.Config{}, Work(taking(2*time.Millisecond, finishAsync)))
		Pass(time.Minute)
		// Twenty batches take two seconds.
		Same(t, "moves of the bookmark", moves.All(), 1550, 2000)
	})
}

func TestBuildRefusesSettingsThatCannotBeMeant(t *testing.T) {
	for fix, set := range map[string]func(*automation.Automation[string, int]){
		"-1 Workers: use 1 to 100,000":  func(a *automation.Automation[string, int]) { a.Workers = -1 },
		"100001 Workers":                func(a *automation.Automation[string, int]) { a.Workers = 100_001 },
		"0 Calls: allow 1 to 1,000,000": func(a *automation.Automation[string, int]) { a.Rate.Per = time.Second },
		"Per is 0s":                     func(a *automation.Automation[string, int]) { a.Rate.Calls = 5 },
		"Per is 1ns":                    func(a *automation.Automation[string, int]) { a.Rate = automation.Rate{Calls: 5, Per: 1} },
	} {
		work := Work(Finish)
		set(work)
		_, err := duly.Build(NewStore(t), duly.Config{Name: "test", Features: []duly.Feature{func(b *duly.Builder) { b.Add(work) }}})
		if err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("Build returned %v, want %q", err, fix)
		}
	}
}

func TestALaneThatPanicsLetsNoLaterItemPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, added("a", "odd", "b")...)
		work := Work(Finish)
		work.Workers, work.Lane = 5, func(item Item) string {
			if item.ID == "odd" {
				panic(errors.New("no account"))
			}
			return item.ID
		}
		app := Start(t, store, duly.Config{}, work)
		Pass(time.Minute)
		Same(t, "done", Payloads[Done](t, store), "a")
		status := app.Status("Work")
		Equal(t, "state", status.State, ops.StateFailing)
		Equal(t, "the failure", status.LastFailure.Error, `panic: Lane, for item "odd": no account`)

		app.Raise(Done("odd"))
		Pass(time.Minute)
		Same(t, "done once it is removed", Payloads[Done](t, store), "a", "odd", "b")
	})
}
