package accounts

import (
	"context"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/domain"
)

// An Account is what the events say about one account.
type Account struct {
	ID domain.AccountID `json:"account"`
	// Cents is the balance.
	Cents int64 `json:"cents"`
	// CentsPending has left the balance, and comes back if its transfers are abandoned.
	CentsPending int64 `json:"centsPending"`
	Frozen       bool  `json:"frozen"`
	Closed       bool  `json:"closed"`
}

// fold serves both sides: a command loads one account's events with it, and the
// read model folds them all.
var fold = dcb.NewFold(
	on(func(a *Account, e domain.AccountOpened) { a.ID = e.Account }),
	on(func(a *Account, e domain.MoneyDeposited) { a.Cents += e.Cents }),
	on(func(a *Account, _ domain.AccountFrozen) { a.Frozen = true }),
	on(func(a *Account, _ domain.AccountClosed) { a.Closed = true }),
	on(func(a *Account, e domain.TransferRequested) { a.Cents -= e.Cents; a.CentsPending += e.Cents }),
	on(func(a *Account, e domain.TransferExecuted) { a.CentsPending -= e.Cents }),
	on(func(a *Account, e domain.TransferAbandoned) { a.Cents += e.Cents; a.CentsPending -= e.Cents }),
)

// on applies an event to the account that it is tagged with.
func on[E dcb.Payload](apply func(*Account, E)) dcb.Handler[Ledger] {
	return dcb.On(func(ledger *Ledger, e dcb.Event[E]) {
		ledger.Update(domain.Account.ID(e), func(a *Account) { apply(a, e.Data) })
	})
}

// LoadActive loads an account that may get cards and send money, and rejects
// one that is unknown, closed or frozen. The account's events become part of the
// decision's boundary, so a freeze that races the command makes it decide again.
func LoadActive(ctx context.Context, d *dcb.Decision, id domain.AccountID) (Account, error) {
	account, err := loadOpen(ctx, d, id)
	if err == nil && account.Frozen {
		err = dcb.Reject("account %q is frozen", id)
	}
	return account, err
}

func loadOpen(ctx context.Context, d *dcb.Decision, id domain.AccountID) (Account, error) {
	account, err := load(ctx, d, id)
	if err == nil && account.Closed {
		err = dcb.Reject("account %q is closed", id)
	}
	return account, err
}

func load(ctx context.Context, d *dcb.Decision, id domain.AccountID) (Account, error) {
	ledger, err := fold.Load(ctx, d, domain.Account.Tag(id))
	if err != nil {
		return Account{}, err
	}
	account, known := ledger.Get(id)
	if !known {
		return Account{}, dcb.Reject("account %q does not exist", id)
	}
	return account, nil
}
