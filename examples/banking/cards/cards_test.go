package cards

import (
	"testing"

	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/testing/dulytest"
)

const (
	a1, a2     domain.AccountID = "a1", "a2"
	c1, c2, c3 domain.CardID    = "c1", "c2", "c3"
)

func TestAFrozenAccountsCardsAreBlockedOnce(t *testing.T) {
	dulytest.Policy(t, blockCards).
		Given(domain.CardIssued{Account: a1, Card: c1}, domain.AccountFrozen{Account: a1, Reason: "fraud"}).
		WhenReacting().ThenEvents(domain.CardBlocked{Account: a1, Card: c1, Reason: "account frozen: fraud"}).
		WhenRedelivered().ThenNoEvents()
}

func TestClosingBlocksOnlyThatAccountsUsableCards(t *testing.T) {
	dulytest.Policy(t, blockCards).
		Given(domain.CardIssued{Account: a1, Card: c1}, domain.CardBlocked{Account: a1, Card: c1}).
		Given(domain.CardIssued{Account: a1, Card: c2}, domain.CardIssued{Account: a2, Card: c3}).
		WhenReacting().ThenIgnored().
		Given(domain.AccountClosed{Account: a1}).
		WhenReacting().ThenEvents(domain.CardBlocked{Account: a1, Card: c2, Reason: "account closed"})
}

func TestAnAccountWithoutCardsHoldsNothingUp(t *testing.T) {
	dulytest.Policy(t, blockCards).
		Given(domain.AccountFrozen{Account: a1}).
		WhenReacting().ThenNoEvents().ThenRunning()
}

func TestHistoryFromBeforeThePolicyIsLeftAlone(t *testing.T) {
	dulytest.Policy(t, blockCards).
		GivenBeforeDeployment(domain.CardIssued{Account: a1, Card: c1}, domain.AccountFrozen{Account: a1}).
		WhenReacting().ThenNoEvents()
}

func TestACardIssuedDuringTheBlockingIsBlockedToo(t *testing.T) {
	dulytest.Command(t).Given(domain.CardIssued{Account: a1, Card: c1}).
		Meanwhile(domain.CardIssued{Account: a1, Card: c2}).
		When(BlockCards{Account: a1}).ThenConflict().
		ThenEvents(domain.CardBlocked{Account: a1, Card: c1}, domain.CardBlocked{Account: a1, Card: c2})
}

func TestACardNeedsAnActiveAccount(t *testing.T) {
	dulytest.Command(t).
		When(IssueCard{Account: a1, Card: c1}).ThenRejected("does not exist").
		Given(domain.AccountOpened{Account: a1}).
		When(IssueCard{Account: a1, Card: c1}).ThenEvents(domain.CardIssued{Account: a1, Card: c1}).
		Meanwhile(domain.AccountFrozen{Account: a1}).
		When(IssueCard{Account: a1, Card: c2}).ThenConflict().ThenRejected("is frozen").
		Given(domain.AccountOpened{Account: a2}, domain.AccountClosed{Account: a2}).
		When(IssueCard{Account: a2, Card: c2}).ThenRejected("is closed")
}

func TestACardExistsOnOneAccountOnly(t *testing.T) {
	dulytest.Command(t).Given(domain.AccountOpened{Account: a1}, domain.CardIssued{Account: a1, Card: c1}).
		When(IssueCard{Account: a1, Card: c1}).ThenRejected("exists already").
		Meanwhile(domain.CardIssued{Account: a2, Card: c2}).
		When(IssueCard{Account: a1, Card: c2}).ThenConflict().ThenRejected("exists already")
}
