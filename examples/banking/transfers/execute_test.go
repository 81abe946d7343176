package transfers

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel"
	"github.com/duly-go/duly/testing/dulytest"
)

var (
	executed = domain.TransferExecuted{Transfer: t1, Account: a1, Cents: 100, Reference: "GW-1"}
	// The transfer behind shows what a failure costs the rest of the list.
	behind         = domain.TransferRequested{Transfer: t2, Account: a1, To: "NL34", Cents: 7}
	behindExecuted = domain.TransferExecuted{Transfer: t2, Account: a1, Cents: 7, Reference: "GW-1"}
)

// A fakeGateway pays every transfer, but answers those to BE12 with err if that is set.
type fakeGateway struct {
	err error
	// oversized makes the reference too large for the store.
	oversized bool
}

func (g *fakeGateway) Execute(ctx context.Context, to string, _ int64, key string) (string, error) {
	dulytest.OutsideCall(ctx, "pay", key)
	switch {
	case g.oversized:
		return strings.Repeat("x", dcb.MaxPayloadBytes), nil
	case g.err != nil && to == requested.To:
		return "", g.err
	}
	return "GW-1", nil
}

func automationWith(t testing.TB, gateway Gateway) *dulytest.AutomationTest[domain.TransferID, transfer] {
	return dulytest.Automation(t, newAutomation(gateway, 5*time.Second, readmodel.Snapshots{}))
}

func deferred(attempt int, due time.Duration) domain.TransferAttemptFailed {
	return domain.TransferAttemptFailed{Transfer: t1, Reason: "declined", Attempt: attempt, NextAttemptDueAt: dulytest.Epoch().Add(due)}
}

func abandoned(reason string, attempts int) domain.TransferAbandoned {
	return domain.TransferAbandoned{Transfer: t1, Account: a1, To: "BE12", Cents: 100, Reason: reason, Attempts: attempts}
}

func TestARedeliveredTransferIsRecordedOnce(t *testing.T) {
	dulytest.Automation(t, newAutomation(&fakeGateway{}, time.Second, readmodel.Snapshots{})).
		Given(domain.TransferRequested{Transfer: t1, Account: a1, To: "BE12", Cents: 100}).
		WhenBatchRuns().ThenEvents(domain.TransferExecuted{Transfer: t1, Account: a1, Cents: 100, Reference: "GW-1"}).
		WhenItemsAreRedelivered().ThenItemsHandled(1).ThenNoEvents()
}

func TestADeclinedTransferIsDeferredAndLetsOthersPass(t *testing.T) {
	gateway := &fakeGateway{err: ErrDeclined}
	automationWith(t, gateway).Given(requested, behind).
		WhenBatchRuns().ThenEvents(deferred(1, 5*time.Second), behindExecuted).ThenDeferred(t1).
		WhenItemsAreRedelivered().ThenNoEvents().
		Do(func() { gateway.err = nil }).
		WhenTimePasses(4 * time.Second).ThenNoEvents().
		WhenTimePasses(time.Second).ThenEvents(executed).ThenTodo()
}

func TestTheDelayDoublesAndTheThirdDeclineAbandons(t *testing.T) {
	automationWith(t, &fakeGateway{err: ErrDeclined}).Given(requested).
		WhenBatchRuns().ThenEvents(deferred(1, 5*time.Second)).
		WhenTimePasses(5 * time.Second).ThenEvents(deferred(2, 15*time.Second)).
		WhenRestarted().
		WhenTimePasses(10 * time.Second).ThenEvents(abandoned("declined", 3)).ThenTodo().ThenDeferred()
}

func TestARefusedTransferIsAbandonedAtOnce(t *testing.T) {
	automationWith(t, &fakeGateway{err: ErrRefused}).Given(requested, behind).
		WhenBatchRuns().ThenEvents(abandoned("rejected", 1), behindExecuted).ThenTodo().
		WhenItemsAreRedelivered().ThenNoEvents()
}

func TestAnOutageHoldsTheListAndCostsNoAttempt(t *testing.T) {
	for _, outage := range []error{ErrGatewayDown, context.DeadlineExceeded} {
		gateway := &fakeGateway{err: outage}
		automationWith(t, gateway).Given(requested, behind).
			WhenBatchRuns().ThenNoEvents().ThenTodo(t1, t2).ThenNextBatchIn(5*time.Second).
			WhenBatchRuns().ThenNextBatchIn(10*time.Second).
			WhenTimePasses(time.Hour).ThenNoEvents().ThenRunning().
			Do(func() { gateway.err = nil }).
			WhenTimePasses(time.Minute).ThenEvents(executed, behindExecuted)
	}
}

func TestABusyGatewayIsLeftAloneAndCostsNoAttempt(t *testing.T) {
	for asked, wait := range map[time.Duration]time.Duration{time.Minute: time.Minute, 0: 5 * time.Second} {
		gateway := &fakeGateway{err: BusyError{Wait: asked}}
		automationWith(t, gateway).Given(requested, behind).
			WhenBatchRuns().ThenNoEvents().ThenTodo(t1, t2).
			WhenTimePasses(3*wait).ThenNoEvents().ThenRunning().
			Do(func() { gateway.err = nil }).
			WhenTimePasses(wait-time.Second).ThenNoEvents().
			WhenTimePasses(time.Second).ThenEvents(executed, behindExecuted)
	}
}

func TestAnUnplannedAnswerStopsTheAutomationUntilItIsRestarted(t *testing.T) {
	gateway := &fakeGateway{err: errors.New("HTTP 403")}
	automationWith(t, gateway).Given(requested, behind).
		WhenBatchRuns().ThenNoEvents().ThenStopped().
		Do(func() { gateway.err = nil }).
		WhenRestarted().WhenTimePasses(time.Hour).ThenNoEvents().ThenStopped().
		WhenInstructed(ops.Instruction{Action: ops.Restart}).ThenEvents(executed, behindExecuted)
}

func TestAPaymentThatCannotBeRecordedIsRetried(t *testing.T) {
	gateway := &fakeGateway{oversized: true}
	automationWith(t, gateway).Given(requested).
		WhenBatchRuns().ThenFailed("paid, but not recorded").ThenNoEvents().ThenRunning().ThenTodo(t1).
		Do(func() { gateway.oversized = false }).
		WhenBatchRuns().ThenEvents(executed)
}

func TestAnExecutedTransferIsNeverRefunded(t *testing.T) {
	gateway := &fakeGateway{}
	automationWith(t, gateway).Given(requested).
		WhenBatchRuns().ThenEvents(executed).
		Do(func() { gateway.err = ErrRefused }).
		WhenItemsAreRedelivered().ThenItemsFailed(1).ThenNoEvents()
}

func TestDeadLettersShowWhatWasAbandoned(t *testing.T) {
	dulytest.ReadModel(t, NewDeadLetters()).
		Given(requested, deferred(1, 0), behind, behindExecuted, abandoned("rejected", 2)).
		ThenState(DeadLetters{{TransferAbandoned: abandoned("rejected", 2), At: dulytest.Epoch()}})
}
