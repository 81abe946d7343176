// Package accounts opens, funds, freezes and closes accounts, and shows their
// balances. Start reading here: it has commands and a read model, and nothing
// that acts by itself.
package accounts

import (
	"github.com/duly-go/duly"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/readmodel"
)

// A Ledger holds accounts by id.
type Ledger struct {
	readmodel.Map[domain.AccountID, Account]
}

// Clone lets the read model change a draft while readers hold the last state.
func (l Ledger) Clone() Ledger { return Ledger{l.Map.Clone()} }

// NewBalances makes the read model of all accounts.
func NewBalances() *readmodel.Publishing[Ledger] { return readmodel.NewPublishing("Balances", fold) }

// Feature adds the read model to an app. Commands need no registering.
func Feature(balances *readmodel.Publishing[Ledger]) duly.Feature {
	return func(b *duly.Builder) { b.Add(balances) }
}
