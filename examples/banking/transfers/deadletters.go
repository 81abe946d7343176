package transfers

import (
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/readmodel"
)

// A DeadLetter is a transfer that was given up.
type DeadLetter struct {
	domain.TransferAbandoned
	At time.Time `json:"at"`
}

// DeadLetters are in the order they were abandoned.
type DeadLetters []DeadLetter

// Clone lets the read model change a draft while readers hold the last state.
func (d DeadLetters) Clone() DeadLetters { return slices.Clone(d) }

// NewDeadLetters makes the view that an operator looks at. There is no queue
// behind it, only the events.
func NewDeadLetters() *readmodel.Publishing[DeadLetters] {
	return readmodel.NewPublishing("DeadLetters", dcb.NewFold(
		dcb.On(func(letters *DeadLetters, e dcb.Event[domain.TransferAbandoned]) {
			*letters = append(*letters, DeadLetter{TransferAbandoned: e.Data, At: e.Time})
		}),
	))
}
