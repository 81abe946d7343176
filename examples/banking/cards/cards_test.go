package cards

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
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

func TestMoreCardsThanFitOneAppendAreAllBlocked(t *testing.T) {
	const count = 1500
	reason := strings.Repeat("<", 1024) // the longest that a request may give, and JSON makes six bytes of each
	var issued []dcb.Payload
	for i := range count {
		issued = append(issued, domain.CardIssued{Account: a1, Card: domain.CardID(strconv.Itoa(i))})
	}
	events := dulytest.Policy(t, blockCards).
		Given(issued...).Given(domain.AccountFrozen{Account: a1, Reason: reason}).
		WhenSettled().ThenRunning().Events()
	if blocked := slices.DeleteFunc(events, func(e dcb.Record) bool { return e.Type != "CardBlocked" }); len(blocked) != count {
		t.Errorf("%d of %d cards were blocked", len(blocked), count)
	}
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
