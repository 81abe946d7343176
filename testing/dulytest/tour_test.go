package dulytest_test

import (
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/readmodel"
	"github.com/duly-go/duly/testing/dulytest"
)

// The manual quotes these tests.

func TestNoCardForAnAccountThatIsFrozenMeanwhile(t *testing.T) {
	dulytest.Command(t).
		When(IssueCard{Account: "a1", Card: "c1"}).ThenEvents(CardIssued{Account: "a1", Card: "c1"}).
		Meanwhile(AccountFrozen{Account: "a1"}).
		When(IssueCard{Account: "a1", Card: "c2"}).ThenConflict().ThenRejected("frozen")
}

func TestABlockedCardIsNotUsable(t *testing.T) {
	dulytest.ReadModel(t, readmodel.NewPublishing("Cards", cards)).
		Given(CardIssued{"a1", "c1"}, CardIssued{"a1", "c2"}, CardBlocked{"a1", "c1"}).
		ThenState(Cards{Usable: []string{"c2"}})
}

func TestARedeliveredTransferIsRecordedOnce(t *testing.T) {
	dulytest.Automation(t, executeTransfer(&fakeGateway{})).
		Given(TransferRequested{Transfer: "t1", Cents: 100}).ThenTodo("t1").
		WhenBatchRuns().ThenEvents(TransferExecuted{Transfer: "t1", Reference: "GW-1"}).ThenTodo().
		WhenItemsAreRedelivered().ThenItemsHandled(1).ThenNoEvents()
}

func TestAFrozenAccountsCardsAreBlockedOnce(t *testing.T) {
	dulytest.Policy(t, blockCards).
		Given(CardIssued{Account: "a1", Card: "c1"}, AccountFrozen{Account: "a1"}).
		WhenReacting().ThenEvents(CardBlocked{Account: "a1", Card: "c1"}).
		WhenRedelivered().ThenNoEvents()
}

func TestATransferOutlastsAnOutage(t *testing.T) {
	gateway := &fakeGateway{err: errDown}
	request := TransferRequested{Transfer: "t1", Cents: 100}
	dulytest.App(t, bank(gateway)).
		When(dcb.Raise(request)).ThenEvents(request).
		WhenTimePasses(48 * time.Hour).ThenNoEvents().
		Do(func() { gateway.err = nil }).
		WhenTimePasses(5 * time.Minute).ThenEvents(TransferExecuted{Transfer: "t1", Reference: "GW-1"})
}

func TestATransferIsPaidOnceWhereverTheProcessDies(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		gateway := &fakeGateway{}
		dulytest.App(t, bank(gateway)).When(dcb.Raise(TransferRequested{Transfer: "t1", Cents: 100}))
		if len(gateway.paid) != 1 {
			t.Errorf("paid %d times", len(gateway.paid))
		}
	})
}
