package dulytest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel"
	"github.com/duly-go/duly/testing/dulytest"
)

var (
	t1, t2 = TransferRequested{"t1", 100}, TransferRequested{"t2", 200}
	paid1  = TransferExecuted{"t1", "GW-1"}
)

func raiseUnder(key func(*automation.Writer, item) idempotency.Key) handler {
	return func(ctx context.Context, w *automation.Writer, item item) error {
		_, err := w.Raise(ctx, TransferExecuted{item.ID, "GW-1"}, key(w, item))
		return err
	}
}

func itemKey(_ *automation.Writer, item item) idempotency.Key { return item.Key("executed") }
func randomKey(*automation.Writer, item) idempotency.Key      { return idempotency.NewKey(rand.Text()) }

func payUnderRandomKey(ctx context.Context, w *automation.Writer, item item) error {
	dulytest.OutsideCall(ctx, "pay", rand.Text())
	return raiseUnder(itemKey)(ctx, w, item)
}

func TestRedeliveryFindsAnUnstableKey(t *testing.T) {
	for name, c := range map[string]struct {
		handle handler
		effect string
	}{
		"random": {raiseUnder(randomKey), "the write of TransferExecuted"},
		"from the clock": {raiseUnder(func(w *automation.Writer, item item) idempotency.Key {
			return item.Key("executed").With(w.Now().String())
		}), "the write of TransferExecuted"},
		"of an outside call": {payUnderRandomKey, `the call "pay" for item "t1"`},
	} {
		t.Run(name, func(t *testing.T) {
			mustFail(t, "WhenItemsAreRedelivered", func(t testing.TB) {
				dulytest.Automation(t, executeWith(c.handle)).Given(t1).
					WhenBatchRuns().ThenEvents(paid1).
					WhenTimePasses(time.Second).
					WhenItemsAreRedelivered()
			}, "ExecuteTransfer used another key for "+c.effect, "first:", "second:", "item.Key")
		})
	}
}

func TestRedeliveryAllowsAnotherEffectThanTheFirstTime(t *testing.T) {
	gateway := &fakeGateway{err: errDeclined}
	dulytest.Automation(t, executeTransfer(gateway)).Given(t1).
		WhenBatchRuns().ThenItemsFailed(1).
		Do(func() { gateway.err = nil }).
		WhenItemsAreRedelivered().ThenEvents(paid1)
}

func TestSettlingFindsAnItemThatIsNeverRemoved(t *testing.T) {
	forgetful := func() *automation.Automation[string, Transfer] {
		return automation.New("ExecuteTransfer", automation.NewTodoList("Transfers", dcb.NewFold(onRequested)), raiseUnder(itemKey))
	}
	mustFail(t, "WhenSettled", func(t testing.TB) {
		dulytest.Automation(t, forgetful()).Given(t1).
			WhenSettled()
	}, `item "t1" is never removed`, "Remove")
	mustFail(t, "When(", func(t testing.TB) {
		dulytest.App(t, configOf(forgetful())).
			When(dcb.Raise(t1))
	}, `item "t1" is never removed`)

	dulytest.Automation(t, forgetful()).AllowingItemsToStay().Given(t1).
		WhenTimePasses(time.Minute).ThenItemsHandled(7).ThenEvents(paid1).ThenTodo("t1")
}

func TestAnItemThatFailsIsNotTakenForOneThatIsNeverRemoved(t *testing.T) {
	execute := executeWith(func(context.Context, *automation.Writer, item) error { return errDown })
	execute.OnFailure = func(context.Context, *automation.Writer, item, error) (automation.FailureAction, error) {
		return automation.ContinueAndRetryItemLater, nil
	}
	dulytest.Automation(t, execute).Given(t1, t2).WhenSettled().ThenItemsFailed(2).ThenItemsHandled(0).ThenTodo("t1", "t2")
}

func TestTimeRunsEachDeferralAtItsMoment(t *testing.T) {
	declined := func(attempt int) dcb.Payload {
		at := dulytest.Epoch().Add(time.Duration(attempt-1) * time.Hour)
		return dulytest.At(at, TransferDeclined{"t1", attempt, at.Add(time.Hour)})
	}
	gateway := &fakeGateway{err: errDeclined}
	dulytest.Automation(t, executeTransfer(gateway)).Given(t1).
		WhenBatchRuns().ThenEvents(declined(1)).ThenTodo().ThenDeferred("t1").ThenItem("t1", Transfer{100, 1}).
		WhenTimePasses(3*time.Hour-1).ThenEvents(declined(2), declined(3)).ThenNextBatchIn(1).
		Do(func() { gateway.err = nil }).
		WhenRestarted().ThenDeferred("t1").
		WhenTimePasses(1).ThenEvents(paid1).ThenDeferred()
}

func TestABackoffHoldsThroughNewEventsAndNotThroughARestart(t *testing.T) {
	dulytest.Automation(t, executeTransfer(&fakeGateway{err: errDown})).Given(t1).
		WhenBatchRuns().ThenItemsFailed(1).ThenFailed("is down").ThenRunning().ThenNextBatchIn(10 * time.Second).
		WhenBatchRuns().ThenNextBatchIn(20 * time.Second).
		Given(t2).
		WhenTimePasses(19 * time.Second).ThenItemsFailed(0).
		WhenTimePasses(41 * time.Second).ThenItemsFailed(2).ThenNextBatchIn(80 * time.Second).
		WhenRestarted().
		WhenSettled().ThenItemsFailed(1).ThenNextBatchIn(10 * time.Second)
}

func TestAStopOutlastsARestartUntilAnOperatorEndsIt(t *testing.T) {
	gateway := &fakeGateway{err: errors.New("unheard of")}
	dulytest.Automation(t, executeTransfer(gateway)).Given(t1).
		WhenBatchRuns().ThenStopped().ThenNoEvents().
		Do(func() { gateway.err = nil }).
		WhenRestarted().WhenTimePasses(time.Hour).ThenStopped().ThenNoEvents().
		WhenInstructed(ops.Instruction{Action: ops.Restart}).ThenRunning().ThenEvents(paid1)
}

func TestAHandlerMayAskAReadModelBesideIt(t *testing.T) {
	model := readmodel.NewPublishing("Cards", cards)
	execute := executeWith(func(ctx context.Context, w *automation.Writer, item item) error {
		state, _ := model.State()
		_, err := w.Raise(ctx, TransferExecuted{item.ID, state.Usable[0]}, item.Key("executed"))
		return err
	})
	dulytest.Automation(t, execute, model).Given(CardIssued{"a1", "c1"}, t1).WhenBatchRuns().ThenEvents(TransferExecuted{"t1", "c1"})
}

func TestEachAssertionOnAnAutomationCanFail(t *testing.T) {
	type test = *dulytest.AutomationTest[string, Transfer]
	for says, assert := range map[string]func(test){
		"- TransferExecuted":                  func(a test) { a.ThenEvents(paid1) },
		"- t2":                                func(a test) { a.ThenTodo("t1", "t2") },
		"deferred items":                      func(a test) { a.ThenDeferred("t1") },
		`+ {"Cents":100`:                      func(a test) { a.ThenItem("t1", Transfer{Cents: 1}) },
		`"t2" is not on the list`:             func(a test) { a.ThenItem("t2", Transfer{}) },
		"items handled: 0, want 1":            func(a test) { a.ThenItemsHandled(1) },
		"items failed: 1, want 0":             func(a test) { a.ThenItemsFailed(0) },
		`with an error that holds "declined"`: func(a test) { a.ThenFailed("declined") },
		"still running":                       func(a test) { a.ThenStopped() },
		"runs next in 10s, want 1s":           func(a test) { a.ThenNextBatchIn(time.Second) },
	} {
		mustFail(t, "a.Then", func(t testing.TB) {
			assert(dulytest.Automation(t, executeTransfer(&fakeGateway{err: errDown})).Given(t1).WhenBatchRuns())
		}, says, `note: ExecuteTransfer failed on item "t1": the gateway is down`)
	}
	mustFail(t, "ThenRunning", func(t testing.TB) {
		dulytest.Automation(t, executeTransfer(&fakeGateway{err: errors.New("unheard of")})).Given(t1).WhenBatchRuns().
			ThenRunning()
	}, "was stopped", "unheard of")
}

func TestAPanicIsShownWithItsStack(t *testing.T) {
	mustFail(t, "ThenEvents", func(t testing.TB) {
		dulytest.Automation(t, executeWith(func(context.Context, *automation.Writer, item) error { panic("oops") })).Given(t1).
			WhenBatchRuns().ThenEvents(paid1)
	}, "panic: oops", "automation_test.go")
}

func BenchmarkATypicalTest(b *testing.B) {
	for b.Loop() {
		// A recorder ends each test, with its cleanup, inside the loop.
		r := record(func(t testing.TB) {
			dulytest.Automation(t, executeTransfer(&fakeGateway{})).Given(t1).
				WhenBatchRuns().ThenEvents(paid1).
				WhenItemsAreRedelivered().ThenItemsHandled(1).ThenNoEvents()
		})
		if r.failed {
			b.Fatal(r)
		}
	}
}

func BenchmarkAnIdleWeek(b *testing.B) {
	test := dulytest.App(b, bank(&fakeGateway{}))
	for b.Loop() {
		test.WhenTimePasses(7 * 24 * time.Hour)
	}
}
