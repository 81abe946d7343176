package accounts

import (
	"context"
	"math"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/domain"
)

// OpenAccount opens an account under an id that was never used.
type OpenAccount struct {
	Account domain.AccountID
}

// Execute implements [dcb.Command].
func (c OpenAccount) Execute(ctx context.Context, d *dcb.Decision) error {
	_, exists, err := dcb.Last[domain.AccountOpened](ctx, d, domain.Account.Tag(c.Account))
	switch {
	case err != nil:
		return err
	case exists:
		return dcb.Reject("account %q exists already", c.Account)
	}
	d.Raise(domain.AccountOpened{Account: c.Account})
	return nil
}

// Deposit adds money to an account, also to a frozen one.
type Deposit struct {
	Account domain.AccountID
	Cents   int64
}

// Execute implements [dcb.Command].
func (c Deposit) Execute(ctx context.Context, d *dcb.Decision) error {
	account, err := loadOpen(ctx, d, c.Account)
	// A refund cannot be refused, so pending transfers keep their room.
	room := math.MaxInt64 - account.Cents - account.CentsPending
	switch {
	case err != nil:
		return err
	case c.Cents <= 0:
		return dcb.Reject("a deposit must be at least 1 cent, not %d", c.Cents)
	case c.Cents > room:
		return dcb.Reject("the balance of account %q would overflow: it has room for %d cents", c.Account, room)
	}
	d.Raise(domain.MoneyDeposited{Account: c.Account, Cents: c.Cents})
	return nil
}

// FreezeAccount freezes an account. Freezing it again raises nothing.
type FreezeAccount struct {
	Account domain.AccountID
	Reason  string
}

// Execute implements [dcb.Command].
func (c FreezeAccount) Execute(ctx context.Context, d *dcb.Decision) error {
	account, err := loadOpen(ctx, d, c.Account)
	if err != nil {
		return err
	}
	if !account.Frozen {
		d.Raise(domain.AccountFrozen{Account: c.Account, Reason: c.Reason})
	}
	return nil
}

// CloseAccount closes an account. Closing it again raises nothing.
type CloseAccount struct {
	Account domain.AccountID
}

// Execute implements [dcb.Command].
func (c CloseAccount) Execute(ctx context.Context, d *dcb.Decision) error {
	account, err := load(ctx, d, c.Account)
	switch {
	case err != nil:
		return err
	case account.CentsPending > 0:
		return dcb.Reject("account %q has a transfer pending", c.Account)
	case !account.Closed:
		d.Raise(domain.AccountClosed{Account: c.Account})
	}
	return nil
}
