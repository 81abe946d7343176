package domain

import (
	"time"

	"github.com/duly-go/duly/dcb"
)

// TransferRequested debits the account, and leaves the transfer pending.
type TransferRequested struct {
	Transfer TransferID `json:"transfer"`
	Account  AccountID  `json:"account"`
	To       string     `json:"to"`
	Cents    int64      `json:"cents"`
}

// EventType is the stored name.
func (TransferRequested) EventType() string { return "TransferRequested" }

// Tags say what the event is about.
func (e TransferRequested) Tags() []dcb.Tag { return transferTags(e.Account, e.Transfer) }

// TransferExecuted says that the gateway paid.
type TransferExecuted struct {
	Transfer  TransferID `json:"transfer"`
	Account   AccountID  `json:"account"`
	Cents     int64      `json:"cents"`
	Reference string     `json:"reference"`
}

// EventType is the stored name.
func (TransferExecuted) EventType() string { return "TransferExecuted" }

// Tags say what the event is about.
func (e TransferExecuted) Tags() []dcb.Tag { return transferTags(e.Account, e.Transfer) }

// TransferAttemptFailed says that the gateway declined, and when to ask again.
type TransferAttemptFailed struct {
	Transfer         TransferID `json:"transfer"`
	Reason           string     `json:"reason"`
	Attempt          int        `json:"attempt"`
	NextAttemptDueAt time.Time  `json:"nextAttemptDueAt"`
}

// EventType is the stored name.
func (TransferAttemptFailed) EventType() string { return "TransferAttemptFailed" }

// Tags say what the event is about.
func (e TransferAttemptFailed) Tags() []dcb.Tag { return []dcb.Tag{Transfer.Tag(e.Transfer)} }

// TransferAbandoned is the dead letter. It gives the money back.
type TransferAbandoned struct {
	Transfer TransferID `json:"transfer"`
	Account  AccountID  `json:"account"`
	To       string     `json:"to"`
	Cents    int64      `json:"cents"`
	Reason   string     `json:"reason"`
	Attempts int        `json:"attempts"`
}

// EventType is the stored name.
func (TransferAbandoned) EventType() string { return "TransferAbandoned" }

// Tags say what the event is about.
func (e TransferAbandoned) Tags() []dcb.Tag { return transferTags(e.Account, e.Transfer) }

func transferTags(account AccountID, transfer TransferID) []dcb.Tag {
	return []dcb.Tag{Account.Tag(account), Transfer.Tag(transfer)}
}
