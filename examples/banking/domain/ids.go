// Package domain is the vocabulary that the bank's features share: its entities
// and the events about them.
package domain

import "github.com/duly-go/duly/dcb"

type (
	// An AccountID names an account.
	AccountID string
	// A CardID names a payment card, across all accounts.
	CardID string
	// A TransferID names an outgoing transfer, across all accounts.
	TransferID string
)

// The entities that events are tagged with.
const (
	Account  dcb.Entity[AccountID]  = "account"
	Card     dcb.Entity[CardID]     = "card"
	Transfer dcb.Entity[TransferID] = "transfer"
)
