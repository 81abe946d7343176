package main

import (
	"context"
	"errors"

	"github.com/duly-go/duly/dcb"
)

const (
	accountEntity dcb.Entity[string] = "account"
	branchEntity  dcb.Entity[string] = "branch"
	// branch is where every account is kept, which makes its tag a common one.
	branch = "brussels"
)

type opened struct {
	Account string `json:"account"`
	Branch  string `json:"branch"`
	Holder  string `json:"holder"`
}

type movement struct {
	Account   string `json:"account"`
	Cents     int64  `json:"cents"`
	Balance   int64  `json:"balance"`
	Reference string `json:"reference"`
}

type (
	deposited struct{ movement }
	withdrawn struct{ movement }
)

type frozen struct {
	Account string `json:"account"`
	Branch  string `json:"branch"`
}

const (
	typeOpened    = "AccountOpened"
	typeDeposited = "MoneyDeposited"
	typeWithdrawn = "MoneyWithdrawn"
	typeFrozen    = "AccountFrozen"
)

func (opened) EventType() string    { return typeOpened }
func (deposited) EventType() string { return typeDeposited }
func (withdrawn) EventType() string { return typeWithdrawn }
func (frozen) EventType() string    { return typeFrozen }

func (e opened) Tags() []dcb.Tag {
	return []dcb.Tag{accountEntity.Tag(e.Account), branchEntity.Tag(e.Branch)}
}
func (e frozen) Tags() []dcb.Tag {
	return []dcb.Tag{accountEntity.Tag(e.Account), branchEntity.Tag(e.Branch)}
}
func (e movement) Tags() []dcb.Tag { return []dcb.Tag{accountEntity.Tag(e.Account)} }

func opening(account string) opened { return opened{account, branch, "Holder of " + account[:8]} }

func moved(account string, cents, before int64) movement {
	return movement{account, cents, before + cents, "Invoice 2041-0117, second reminder"}
}

// A ledger sums up one account, or all of them. Duly and the plain stream table
// fold with the same methods.
type ledger struct{ Opened, Deposits, Withdrawals, Frozen, Cents int64 }

func (l *ledger) open(opened)          { l.Opened++ }
func (l *ledger) deposit(e deposited)  { l.Deposits++; l.Cents += e.Cents }
func (l *ledger) withdraw(e withdrawn) { l.Withdrawals++; l.Cents += e.Cents }
func (l *ledger) freeze(frozen)        { l.Frozen++ }

var ledgerFold = dcb.NewFold(on((*ledger).open), on((*ledger).deposit), on((*ledger).withdraw), on((*ledger).freeze))

func on[S any, E dcb.Payload](apply func(*S, E)) dcb.Handler[S] {
	return dcb.On(func(state *S, e dcb.Event[E]) { apply(state, e.Data) })
}

// An accountCommand loads one account and raises one event, in either store.
type accountCommand struct {
	account string
	decide  func(account string, state ledger) (dcb.Payload, error)
}

func (c accountCommand) Execute(ctx context.Context, d *dcb.Decision) error {
	state, err := ledgerFold.Load(ctx, d, accountEntity.Tag(c.account))
	if err != nil {
		return err
	}
	event, err := c.decide(c.account, state)
	if err == nil {
		d.Raise(event)
	}
	return err
}

func decideOpening(account string, state ledger) (dcb.Payload, error) {
	if state.Opened > 0 {
		return nil, errors.New("the account is open already")
	}
	return opening(account), nil
}

func decideDeposit(account string, state ledger) (dcb.Payload, error) {
	if state.Opened == 0 {
		return nil, errors.New("the account's opening was not loaded")
	}
	return deposited{moved(account, commandCents, state.Cents)}, nil
}

// topUp adds a cent to an account. It loads the newest deposit alone, and so costs
// the same however often it has run.
type topUp string

func (c topUp) Execute(ctx context.Context, d *dcb.Decision) error {
	last, _, err := dcb.Last[deposited](ctx, d, accountEntity.Tag(string(c)))
	if err == nil {
		d.Raise(deposited{moved(string(c), 1, last.Data.Balance)})
	}
	return err
}
