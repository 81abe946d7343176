package bank

import (
	"math/big"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/domain"
)

// A Summary counts the whole bank at one position of the log.
type Summary struct {
	Accounts           int `json:"accounts"`
	AccountsFrozen     int `json:"accountsFrozen"`
	Cards              int `json:"cards"`
	CardsBlocked       int `json:"cardsBlocked"`
	TransfersPending   int `json:"transfersPending"`
	TransfersExecuted  int `json:"transfersExecuted"`
	TransfersAbandoned int `json:"transfersAbandoned"`
	// CentsTransferred is what the gateway paid, and CentsHeld the sum of all
	// balances. The money of a pending transfer is in neither.
	CentsTransferred Total `json:"centsTransferred"`
	CentsHeld        Total `json:"centsHeld"`
}

// Clone is a plain copy, since a Total is replaced and never changed.
func (s Summary) Clone() Summary { return s }

var summaryFold = dcb.NewFold(
	dcb.On(func(s *Summary, _ dcb.Event[domain.AccountOpened]) { s.Accounts++ }),
	dcb.On(func(s *Summary, _ dcb.Event[domain.AccountFrozen]) { s.AccountsFrozen++ }),
	dcb.On(func(s *Summary, _ dcb.Event[domain.CardIssued]) { s.Cards++ }),
	dcb.On(func(s *Summary, _ dcb.Event[domain.CardBlocked]) { s.CardsBlocked++ }),
	dcb.On(func(s *Summary, e dcb.Event[domain.MoneyDeposited]) { s.CentsHeld = s.CentsHeld.plus(e.Data.Cents) }),
	dcb.On(func(s *Summary, e dcb.Event[domain.TransferRequested]) {
		s.TransfersPending++
		s.CentsHeld = s.CentsHeld.plus(-e.Data.Cents)
	}),
	dcb.On(func(s *Summary, e dcb.Event[domain.TransferExecuted]) {
		s.TransfersPending--
		s.TransfersExecuted++
		s.CentsTransferred = s.CentsTransferred.plus(e.Data.Cents)
	}),
	dcb.On(func(s *Summary, e dcb.Event[domain.TransferAbandoned]) {
		s.TransfersPending--
		s.TransfersAbandoned++
		s.CentsHeld = s.CentsHeld.plus(e.Data.Cents)
	}),
)

// A Total is a sum of cents. Each balance fits in an int64, but their sum need not.
type Total struct {
	sum big.Int
}

func (t Total) plus(cents int64) (next Total) {
	next.sum.Add(&t.sum, big.NewInt(cents))
	return next
}

// String returns the total in decimal digits.
func (t Total) String() string { return t.sum.String() }

// MarshalJSON writes the total as a number.
func (t Total) MarshalJSON() ([]byte, error) { return t.sum.MarshalJSON() }

// UnmarshalJSON reads it back, from a snapshot.
func (t *Total) UnmarshalJSON(data []byte) error { return t.sum.UnmarshalJSON(data) }
