package automation_test

import (
	"context"
	"errors"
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

var errDown = errors.New("the gateway is down")

type onFailure = func(context.Context, *automation.Writer, Item, error) (automation.FailureAction, error)

func always(action automation.FailureAction) onFailure {
	return func(context.Context, *automation.Writer, Item, error) (automation.FailureAction, error) {
		return action, nil
	}
}

// failBad fails the jobs whose names begin with "bad", and finishes the others.
func failBad(ctx context.Context, w *automation.Writer, item Item) error {
	if strings.HasPrefix(item.ID, "bad") {
		return errDown
	}
	return Finish(ctx, w, item)
}

func TestByDefaultNothingOvertakesAFailedItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, Added{Job: "bad"}, Added{Job: "b"})
		app := Start(t, store, duly.Config{}, Work(Logged(calls, failBad)))
		Same(t, "calls", calls.All(), "bad")

		Pass(time.Hour)
		var delays []time.Duration
		for i, failed := range Lifecycle[ops.Failed](app, "Work")[:7] {
			Equal(t, "consecutive failed batches", failed.ConsecutiveFailedBatches, i+1)
			Equal(t, "the error is the handler's", errors.Is(failed.Err, errDown), true)
			delays = append(delays, failed.Delay/time.Second)
		}
		Same(t, "delays in seconds", delays, 10, 20, 40, 80, 160, 300, 300)
		Equal(t, "calls in an hour", len(calls.All()), 16)
		status := app.Status("Work")
		Equal(t, "state", status.State, ops.StateFailing)
		Equal(t, "items failed", status.ItemsFailed, 16)
		Equal(t, "backlog", status.Backlog, 2)
		Equal(t, "age of the backlog", time.Since(status.BacklogSince), time.Hour)
		Equal(t, "failed item", status.LastFailure.Item, "bad")
		Equal(t, "last failure", status.LastFailure.Error, errDown.Error())

		app.Raise(Done("bad"))
		Pass(5 * time.Minute)
		Same(t, "done", Payloads[Done](t, store), "bad", "b")
		Equal(t, "state", app.Status("Work").State, ops.StateRunning)
	})
}

func TestAttemptsFollowTheBackoffAndNotTheTraffic(t *testing.T) {
	for name, action := range map[string]automation.FailureAction{
		"retry": automation.RetryItem, "continue": automation.ContinueAndRetryItemLater,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				calls := &List[string]{}
				work := Work(Logged(calls, failBad))
				work.OnFailure = always(action)
				store := NewStore(t)
				Start(t, store, duly.Config{}, work)
				for _, event := range Many("bad", 1000) {
					Put(t, store, event)
					Pass(time.Millisecond)
				}
				if count := len(calls.All()); count > 2 {
					t.Fatalf("%d attempts within the first backoff", count)
				}
			})
		})
	}
}

func TestAFloodOfEventsDoesNotEndABackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Start(t, store, duly.Config{}, Work(Logged(calls, failBad))).Raise(Added{Job: "bad"})
		Put(t, store, Many("more", 3000)...)
		Pass(time.Second)
		Same(t, "calls", calls.All(), "bad")
	})
}

func TestItemsThatFailOrStayStarveNoneBehindThem(t *testing.T) {
	handlers := map[string]Handler{
		"fail": failBad,
		"stay": func(ctx context.Context, w *automation.Writer, item Item) error {
			if item.ID != "good" {
				return nil
			}
			return Finish(ctx, w, item)
		},
	}
	for name, handle := range handlers {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, calls := NewStore(t), &List[string]{}
				Put(t, store, append(Many("bad", 500), Added{Job: "good"})...)
				work := Work(Logged(calls, handle))
				work.OnFailure = always(automation.ContinueAndRetryItemLater)
				app := Start(t, store, duly.Config{}, work)
				Same(t, "done", Payloads[Done](t, store), "good")
				Equal(t, "calls before any wait", len(calls.All()), 501)
				Equal(t, "stuck items", app.Status("Work").ItemsStuck, 500)

				Pass(10 * time.Second)
				Equal(t, "calls after one wait", len(calls.All()), 1001)
			})
		})
	}
}

func TestSlowFailuresWithAShortBackoffStarveNoneBehindThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, append(Many("bad", 20), Added{Job: "good"})...)
		work := Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			time.Sleep(time.Second)
			return failBad(ctx, w, item)
		})
		work.OnFailure = always(automation.ContinueAndRetryItemLater)
		work.Pacing = automation.Pacing{BatchSize: 2, DelayBeforeNextBatch: automation.Backoff(time.Millisecond, time.Millisecond)}
		Start(t, store, duly.Config{}, work)
		Pass(22 * time.Second)
		Same(t, "done", Payloads[Done](t, store), "good")
	})
}

func TestNewWorkPassesAnItemThatKeepsFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		work := Work(Logged(calls, failBad))
		work.OnFailure = always(automation.ContinueAndRetryItemLater)
		app := Start(t, store, duly.Config{}, work)
		app.Raise(Added{Job: "bad"})
		Pass(31 * time.Second)
		app.Raise(Added{Job: "good"})
		Same(t, "calls", calls.All(), "bad", "bad", "bad", "good")
	})
}

func TestDeferralsAndDeadLettersAreProgressAndOutliveARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		work := Work(Logged(calls, failBad))
		work.OnFailure = func(ctx context.Context, w *automation.Writer, item Item, _ error) (automation.FailureAction, error) {
			var event dcb.Payload = Deferred{Job: item.ID, Until: w.Now().Add(time.Minute)}
			if item.Value == 2 {
				event = Done(item.ID)
			}
			_, err := w.Raise(ctx, event, item.Key("failed").WithInt(item.Value))
			return automation.ContinueAndRetryItemLater, err
		}
		first := Start(t, store, duly.Config{}, work)
		first.Raise(Added{Job: "bad"})
		Must(t, first.Stop(t.Context()))

		second := Start(t, store, duly.Config{}, work)
		Pass(time.Minute - time.Nanosecond)
		Equal(t, "calls before the due time", len(calls.All()), 1)
		Pass(time.Nanosecond)
		Equal(t, "calls at the due time", len(calls.All()), 2)
		Pass(time.Hour)
		Equal(t, "calls in all", len(calls.All()), 3)
		Same(t, "dead letters", Payloads[Done](t, store), "bad")
		Equal(t, "failed batches", len(Lifecycle[ops.Failed](first, "Work"))+len(Lifecycle[ops.Failed](second, "Work")), 0)
		Equal(t, "failed items", len(Lifecycle[ops.ItemFailed](second, "Work")), 2)
	})
}

func TestADeferralToThePastIsNoProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := &List[string]{}
		app := Start(t, NewStore(t), duly.Config{}, Work(Logged(calls, func(ctx context.Context, w *automation.Writer, item Item) error {
			_, err := w.Raise(ctx, Deferred{Job: item.ID, Until: w.Now()}, item.Key("again").WithInt(item.Value))
			return err
		})))
		app.Raise(Added{Job: "a"})
		Pass(25 * time.Second)
		Equal(t, "calls", len(calls.All()), 3)
	})
}

func TestAStopHoldsOnEveryInstanceUntilARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		var fixed atomic.Bool
		start := func() *App {
			work := Work(Logged(calls, func(ctx context.Context, w *automation.Writer, item Item) error {
				if fixed.Load() {
					return Finish(ctx, w, item)
				}
				return errDown
			}))
			work.OnFailure = always(automation.StopAutomation)
			return Start(t, store, duly.Config{}, work)
		}
		Put(t, store, Added{Job: "a"}, Added{Job: "b"})
		first, standby := start(), start()
		Equal(t, "who stopped it", Lifecycle[ops.Stopped](first, "Work")[0].By, "Work")
		Must(t, first.Stop(t.Context()))
		Pass(time.Hour)
		Same(t, "calls", calls.All(), "a")
		status := standby.Status("Work")
		Equal(t, "state", status.State, ops.StateStopped)
		Equal(t, "reason", status.StoppedBy.Reason, `item "a": the gateway is down`)

		standby.Tell(ops.Instruction{Action: ops.Restart, Processor: "Work"})
		Same(t, "calls after a restart without a fix", calls.All(), "a", "a")
		Equal(t, "state", standby.Status("Work").State, ops.StateStopped)

		fixed.Store(true)
		standby.Tell(ops.Instruction{Action: ops.Restart, Processor: "Work"})
		Same(t, "done", Payloads[Done](t, store), "a", "b")
		Equal(t, "started by a restart", Lifecycle[ops.Started](standby, "Work")[0].Restarted, true)
	})
}

func TestAStopThatCannotBeStoredStillHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, Added{Job: "bad"})
		diskFreed := time.Now().Add(time.Minute)
		backend := &Faulty{Backend: store, OnAppend: func(
			ctx context.Context, requests []dcb.AppendRequest, next AppendFunc,
		) ([]dcb.Result, error) {
			if time.Now().Before(diskFreed) {
				return nil, dcb.ErrUnavailable
			}
			return next(ctx, requests...)
		}}
		work := Work(Logged(calls, failBad))
		work.OnFailure = always(automation.StopAutomation)
		app := Start(t, backend, duly.Config{}, work)
		Pass(2 * time.Minute)
		Same(t, "calls", calls.All(), "bad")
		Equal(t, "state", app.Status("Work").State, ops.StateStopped)
	})
}

func TestAPanicOrATimeoutFailsOnlyItsItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, causes := NewStore(t), &List[error]{}
		work := Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			switch item.ID {
			case "panics":
				panic("boom")
			case "hangs":
				<-ctx.Done()
				return ctx.Err()
			}
			return Finish(ctx, w, item)
		})
		work.HandleTimeout = time.Second
		work.OnFailure = func(ctx context.Context, _ *automation.Writer, _ Item, cause error) (automation.FailureAction, error) {
			causes.Add(cause)
			return automation.ContinueAndRetryItemLater, ctx.Err()
		}
		Put(t, store, Added{Job: "panics"}, Added{Job: "hangs"}, Added{Job: "fine"})
		Start(t, store, duly.Config{}, work)
		Pass(time.Second)
		Same(t, "done", Payloads[Done](t, store), "fine")
		panicked, ok := errors.AsType[*ops.PanicError](causes.All()[0])
		Equal(t, "the first cause is the panic, with its stack", ok && strings.Contains(panicked.Stack, "failure_test.go"), true)
		Equal(t, "second cause", causes.All()[1], context.DeadlineExceeded)
	})
}

func TestAFailingOnFailureMeansRetry(t *testing.T) {
	broken := map[string]onFailure{
		"error": func(context.Context, *automation.Writer, Item, error) (automation.FailureAction, error) {
			return automation.StopAutomation, errors.New("no")
		},
		"panic":          func(context.Context, *automation.Writer, Item, error) (automation.FailureAction, error) { panic("no") },
		"unknown action": always(7),
	}
	for name, decide := range broken {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, calls := NewStore(t), &List[string]{}
				Put(t, store, Added{Job: "bad"}, Added{Job: "b"})
				work := Work(Logged(calls, failBad))
				work.OnFailure = decide
				Start(t, store, duly.Config{}, work)
				Pass(10 * time.Second)
				Same(t, "calls", calls.All(), "bad", "bad")
			})
		})
	}
}

func TestCancellationIsNoFailureOfTheItem(t *testing.T) {
	ends := map[string]func(*App, *Faulty){
		"shutdown": func(app *App, _ *Faulty) {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			_ = app.Stop(ctx)
		},
		"lost lease": func(_ *App, backend *Faulty) { backend.Revoke(true) },
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls atomic.Int32
				backend := &Faulty{Backend: NewStore(t)}
				work := Work(func(ctx context.Context, w *automation.Writer, item Item) error {
					if calls.Add(1) == 1 {
						<-ctx.Done()
						return ctx.Err()
					}
					return Finish(ctx, w, item)
				})
				work.OnFailure = func(_ context.Context, _ *automation.Writer, _ Item, cause error) (automation.FailureAction, error) {
					t.Errorf("OnFailure was told of %v", cause)
					return automation.RetryItem, nil
				}
				app := Start(t, backend, duly.Config{}, work)
				app.Raise(Added{Job: "a"})
				end(app, backend)
				Pass(time.Second)
				Equal(t, "items failed", app.Status("Work").ItemsFailed, 0)
				Equal(t, "ended tenures", len(Lifecycle[ops.LeaseReleased](app, "Work")), 1)
			})
		})
	}
}
