package accounts

import (
	"math"
	"testing"

	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/testing/dulytest"
)

const a1, a2 domain.AccountID = "a1", "a2"

var (
	opened    = domain.AccountOpened{Account: a1}
	deposited = domain.MoneyDeposited{Account: a1, Cents: 500}
	frozen    = domain.AccountFrozen{Account: a1, Reason: "fraud"}
	closed    = domain.AccountClosed{Account: a1}
	requested = domain.TransferRequested{Transfer: "t1", Account: a1, To: "BE12", Cents: 100}
	executed  = domain.TransferExecuted{Transfer: "t1", Account: a1, Cents: 100}
	abandoned = domain.TransferAbandoned{Transfer: "t1", Account: a1, Cents: 100}
)

func TestAnAccountIsOpenedOnce(t *testing.T) {
	dulytest.Command(t).
		When(OpenAccount{Account: a1}).ThenEvents(opened).
		When(OpenAccount{Account: a1}).ThenRejected("exists already").
		Given(closed).
		When(OpenAccount{Account: a1}).ThenRejected("exists already").
		Meanwhile(domain.AccountOpened{Account: a2}).
		When(OpenAccount{Account: a2}).ThenConflict().ThenRejected("exists already")
}

func TestADepositNeedsAnOpenAccount(t *testing.T) {
	deposit := Deposit{Account: a1, Cents: 500}
	dulytest.Command(t).
		When(deposit).ThenRejected("does not exist").
		Given(opened).When(deposit).ThenEvents(deposited).
		Given(frozen).When(deposit).ThenEvents(deposited).
		Meanwhile(closed).When(deposit).ThenConflict().ThenRejected("is closed")
}

func TestADepositIsPositive(t *testing.T) {
	dulytest.Command(t).Given(opened).
		When(Deposit{Account: a1, Cents: 0}).ThenRejected("at least 1 cent").
		When(Deposit{Account: a1, Cents: math.MinInt64}).ThenRejected("at least 1 cent")
}

func TestABalanceCannotOverflowEvenByARefund(t *testing.T) {
	dulytest.Command(t).Given(opened).
		When(Deposit{Account: a1, Cents: math.MaxInt64}).ThenEvents(domain.MoneyDeposited{Account: a1, Cents: math.MaxInt64}).
		When(Deposit{Account: a1, Cents: 1}).ThenRejected("would overflow").
		Given(requested).
		When(Deposit{Account: a1, Cents: 1}).ThenRejected("would overflow").
		Given(executed).
		When(Deposit{Account: a1, Cents: 101}).ThenRejected("would overflow").
		When(Deposit{Account: a1, Cents: 100}).ThenEvents(domain.MoneyDeposited{Account: a1, Cents: 100})
}

func TestAnOpenAccountIsFrozenOnce(t *testing.T) {
	freeze := FreezeAccount{Account: a1, Reason: "fraud"}
	dulytest.Command(t).
		When(freeze).ThenRejected("does not exist").
		Given(opened).When(freeze).ThenEvents(frozen).
		When(freeze).ThenNoEvents().
		Given(closed).When(freeze).ThenRejected("is closed")
}

func TestAKnownAccountIsClosedOnce(t *testing.T) {
	dulytest.Command(t).
		When(CloseAccount{Account: a1}).ThenRejected("does not exist").
		Given(opened, frozen).When(CloseAccount{Account: a1}).ThenEvents(closed).
		When(CloseAccount{Account: a1}).ThenNoEvents()
}

func TestNoRefundCanReachAClosedAccount(t *testing.T) {
	dulytest.Command(t).Given(opened, deposited).
		Meanwhile(requested).
		When(CloseAccount{Account: a1}).ThenConflict().ThenRejected("transfer pending").
		Given(abandoned).
		When(CloseAccount{Account: a1}).ThenEvents(closed)
}

func TestAnAccountClosesOnceItsTransferIsExecuted(t *testing.T) {
	dulytest.Command(t).Given(opened, deposited, requested).
		When(CloseAccount{Account: a1}).ThenRejected("transfer pending").
		Given(executed).
		When(CloseAccount{Account: a1}).ThenEvents(closed)
}

func TestAccountsDoNotHoldEachOtherUp(t *testing.T) {
	dulytest.Command(t).Given(opened, domain.AccountOpened{Account: a2}).
		Meanwhile(domain.AccountClosed{Account: a2}).
		When(Deposit{Account: a1, Cents: 500}).ThenNoConflict().ThenEvents(deposited)
}

func TestBalancesFollowATransferOutAndBack(t *testing.T) {
	balances := dulytest.ReadModel(t, NewBalances())
	check := func(want Account) {
		t.Helper()
		if got, _ := balances.State().Get(a1); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	balances.Given(opened, deposited, requested)
	check(Account{ID: a1, Cents: 400, CentsPending: 100})
	balances.Given(abandoned, frozen, closed).WhenRestarted()
	check(Account{ID: a1, Cents: 500, Frozen: true, Closed: true})
}
