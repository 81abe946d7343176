package transfers

import (
	"testing"

	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/testing/dulytest"
)

const (
	a1, a2 domain.AccountID  = "a1", "a2"
	t1, t2 domain.TransferID = "t1", "t2"
)

var (
	opened    = domain.AccountOpened{Account: a1}
	deposited = domain.MoneyDeposited{Account: a1, Cents: 100}
	requested = domain.TransferRequested{Transfer: t1, Account: a1, To: "BE12", Cents: 100}
)

func send(id domain.TransferID, cents int64) RequestTransfer {
	return RequestTransfer{Account: a1, Transfer: id, To: "BE12", Cents: cents}
}

func TestATransferNeedsAnActiveAccount(t *testing.T) {
	dulytest.Command(t).
		When(send(t1, 100)).ThenRejected("does not exist").
		Given(opened, deposited).
		Meanwhile(domain.AccountFrozen{Account: a1}).When(send(t1, 100)).ThenConflict().ThenRejected("is frozen")
	dulytest.Command(t).Given(opened, deposited).
		Meanwhile(domain.AccountClosed{Account: a1}).When(send(t1, 100)).ThenConflict().ThenRejected("is closed")
}

func TestATransferIsPositiveAndCovered(t *testing.T) {
	dulytest.Command(t).Given(opened, deposited).
		When(send(t1, 0)).ThenRejected("at least 1 cent").
		When(send(t1, -1)).ThenRejected("at least 1 cent").
		When(send(t1, 101)).ThenRejected("holds 100 cents").
		When(send(t1, 100)).ThenEvents(requested)
}

func TestMoneyIsDebitedAtOnceAndComesBackWhenAbandoned(t *testing.T) {
	dulytest.Command(t).Given(opened, deposited).
		Meanwhile(domain.TransferRequested{Transfer: t2, Account: a1, Cents: 60}).
		When(send(t1, 100)).ThenConflict().ThenRejected("holds 40 cents").
		Given(domain.TransferAbandoned{Transfer: t2, Account: a1, Cents: 60}).
		When(send(t1, 100)).ThenEvents(requested)
}

func TestATransferIDIsUsedOnceInTheWholeBank(t *testing.T) {
	dulytest.Command(t).Given(opened, deposited).
		Meanwhile(domain.TransferRequested{Transfer: t1, Account: a2, Cents: 5}).
		When(send(t1, 100)).ThenConflict().ThenRejected("exists already")
}
