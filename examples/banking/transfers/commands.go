package transfers

import (
	"context"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/accounts"
	"github.com/duly-go/duly/examples/banking/domain"
)

// RequestTransfer debits an account at once, and leaves the paying to the automation.
type RequestTransfer struct {
	Account  domain.AccountID
	Transfer domain.TransferID
	To       string
	Cents    int64
}

// Execute implements [dcb.Command].
func (c RequestTransfer) Execute(ctx context.Context, d *dcb.Decision) error {
	account, err := accounts.LoadActive(ctx, d, c.Account)
	if err != nil {
		return err
	}
	_, exists, err := dcb.Last[domain.TransferRequested](ctx, d, domain.Transfer.Tag(c.Transfer))
	switch {
	case err != nil:
		return err
	case exists:
		return dcb.Reject("transfer %q exists already", c.Transfer)
	case c.Cents <= 0:
		return dcb.Reject("a transfer must be at least 1 cent, not %d", c.Cents)
	case c.Cents > account.Cents:
		return dcb.Reject("account %q holds %d cents, less than %d", c.Account, account.Cents, c.Cents)
	}
	d.Raise(domain.TransferRequested{Transfer: c.Transfer, Account: c.Account, To: c.To, Cents: c.Cents})
	return nil
}
