package domain

import "github.com/duly-go/duly/dcb"

// AccountOpened starts an account, with nothing in it.
type AccountOpened struct {
	Account AccountID `json:"account"`
}

// EventType is the stored name.
func (AccountOpened) EventType() string { return "AccountOpened" }

// Tags say what the event is about.
func (e AccountOpened) Tags() []dcb.Tag { return []dcb.Tag{Account.Tag(e.Account)} }

// MoneyDeposited adds to an account's balance.
type MoneyDeposited struct {
	Account AccountID `json:"account"`
	Cents   int64     `json:"cents"`
}

// EventType is the stored name.
func (MoneyDeposited) EventType() string { return "MoneyDeposited" }

// Tags say what the event is about.
func (e MoneyDeposited) Tags() []dcb.Tag { return []dcb.Tag{Account.Tag(e.Account)} }

// AccountFrozen ends new cards and transfers on an account. Deposits go on.
type AccountFrozen struct {
	Account AccountID `json:"account"`
	Reason  string    `json:"reason"`
}

// EventType is the stored name.
func (AccountFrozen) EventType() string { return "AccountFrozen" }

// Tags say what the event is about.
func (e AccountFrozen) Tags() []dcb.Tag { return []dcb.Tag{Account.Tag(e.Account)} }

// AccountClosed ends all business on an account.
type AccountClosed struct {
	Account AccountID `json:"account"`
}

// EventType is the stored name.
func (AccountClosed) EventType() string { return "AccountClosed" }

// Tags say what the event is about.
func (e AccountClosed) Tags() []dcb.Tag { return []dcb.Tag{Account.Tag(e.Account)} }
