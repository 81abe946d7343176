package automation_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func TestANewItemIsReachedWithinARoundOfFailingOnes(t *testing.T) {
	deferring := func(ctx context.Context, w *automation.Writer, item Item, _ error) (automation.FailureAction, error) {
		_, err := w.Raise(ctx, Deferred{Job: item.ID, Until: w.Now().Add(time.Millisecond)}, item.Key("failed").WithInt(item.Value))
		return automation.ContinueAndRetryItemLater, err
	}
	for name, decide := range map[string]onFailure{"set aside": always(automation.ContinueAndRetryItemLater), "deferred": deferring} {
		for _, workers := range []int{0, 4} {
			for _, lane := range []func(Item) string{nil, byLetter} {
				t.Run(fmt.Sprint(name, ", workers ", workers, ", lanes ", lane != nil), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						store, calls := NewStore(t), &List[string]{}
						Put(t, store, Many("bad", 60)...)
						work := Work(Logged(calls, taking(time.Second, failBad)))
						work.Workers, work.Lane, work.OnFailure = workers, lane, decide
						work.Pacing.DelayBeforeNextBatch = automation.Backoff(time.Millisecond, time.Millisecond)
						app := Start(t, store, duly.Config{}, work)
						Pass(100 * time.Second)
						before := len(calls.All())
						app.Raise(Added{Job: "best"})
						Pass(150 * time.Second)
						if waited := slices.Index(calls.All(), "best") - before; waited < 0 || waited > 110 {
							t.Errorf("it was reached after %d calls", waited)
						}
					})
				})
			}
		}
	}
}

func TestAnItemThatLeavesDuringItsBatchIsNeverBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, Many("j", 5)...)
		app := Start(t, store, duly.Config{}, Work(Logged(calls, taking(time.Second, Finish))))
		app.Raise(Done("j1"), Deferred{Job: "j3", Until: time.Now().Add(time.Hour)})
		Pass(time.Minute)
		Same(t, "calls", calls.All(), "j0", "j2", "j4")
	})
}

func TestAnItemThatItsNeighboursWriteRemovesIsNeverBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, added("a", "a too", "b", "b too")...)
		Start(t, store, duly.Config{}, Work(Logged(calls, func(ctx context.Context, w *automation.Writer, item Item) error {
			_, err := w.Raise(ctx, Done(item.ID+" too"), item.Key("other"))
			return errors.Join(err, finishAsync(ctx, w, item))
		})))
		Same(t, "calls", calls.All(), "a", "b")
	})
}

func TestGoexitFailsOnlyItsItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, added("a", "exits", "b", "exits twice")...)
		work := Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			if strings.HasPrefix(item.ID, "exits") {
				runtime.Goexit()
			}
			return finishAsync(ctx, w, item)
		})
		work.OnFailure = func(_ context.Context, _ *automation.Writer, item Item, cause error) (automation.FailureAction, error) {
			if _, panicked := errors.AsType[*ops.PanicError](cause); !panicked || item.ID == "exits twice" {
				runtime.Goexit()
			}
			return automation.ContinueAndRetryItemLater, nil
		}
		app := Start(t, store, duly.Config{}, work)
		Same(t, "done", Payloads[Done](t, store), "a", "b")
		const goexit = "panic: runtime.Goexit was called, as t.Fatal does"
		Equal(t, "the failure", app.Status("Work").LastFailure.Error, goexit+"; then OnFailure failed: "+goexit)
	})
}

type apiError struct{ text string }

func (e *apiError) Error() string { return e.text }

func TestANilPointerAsAnErrorIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		work := Work(func(context.Context, *automation.Writer, Item) error { return (*apiError)(nil) })
		work.OnFailure = func(context.Context, *automation.Writer, Item, error) (automation.FailureAction, error) {
			return automation.StopAutomation, (*apiError)(nil)
		}
		app := Start(t, NewStore(t), duly.Config{}, work)
		app.Raise(Added{Job: "a"})
		Equal(t, "mentions", strings.Count(app.Status("Work").LastFailure.Error, "nil pointer of type *automation_test.apiError"), 2)
	})
}

func TestABackoffWithoutALimitTakesTheDefault(t *testing.T) {
	backoff := automation.Backoff(time.Second, 0)
	Same(t, "delays", []time.Duration{backoff(1, nil), backoff(3, nil), backoff(100, nil)}, time.Second, 4*time.Second, 5*time.Minute)
	Equal(t, "a long first delay", automation.Backoff(time.Hour, 0)(2, nil), time.Hour)
	Equal(t, "the longest limit", automation.Backoff(time.Second, 1<<63-1)(100, nil), 1<<63-1)
}

func TestABackoffThatPanicsTakesTheDefaultAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := &List[string]{}
		work := Work(timed(calls, failBad))
		work.Pacing.DelayBeforeNextBatch = func(int, error) time.Duration { panic("boom") }
		app := Start(t, NewStore(t), duly.Config{}, work)
		app.Raise(Added{Job: "bad"})
		Pass(15 * time.Second)
		Same(t, "calls", calls.All(), "bad@0", "bad@10")
		Equal(t, "the failure names the panic", strings.HasSuffix(app.Status("Work").LastFailure.Error, "panic: boom"), true)
	})
}

func TestAHandlerCanStopItsOwnApp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		var app *App
		app = Start(t, store, duly.Config{}, Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			return errors.Join(app.Stop(context.Background()), Finish(ctx, w, item))
		}))
		app.Raise(Many("j", 2)...)
		Pass(time.Minute)
		Same(t, "done", Payloads[Done](t, store), "j0")
		Equal(t, "leases released", len(Lifecycle[ops.LeaseReleased](app, "Work")), 1)
	})
}
