package transfers

import (
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/domain"
)

// A transfer is what the automation needs to know about one item.
type transfer struct {
	Account domain.AccountID `json:"account"`
	To      string           `json:"to"`
	Cents   int64            `json:"cents"`
	// Attempts counts the declines so far.
	Attempts int `json:"attempts"`
}

type (
	queue = automation.Queue[domain.TransferID, transfer]
	item  = automation.Item[domain.TransferID, transfer]
)

// Only events put a transfer on the list, delay it and take it off, so a restart
// finds the list as it was.
var transfersToExecute = dcb.NewFold(
	dcb.On(func(q *queue, e dcb.Event[domain.TransferRequested]) {
		q.Add(e.Data.Transfer, transfer{Account: e.Data.Account, To: e.Data.To, Cents: e.Data.Cents})
	}),
	dcb.On(func(q *queue, e dcb.Event[domain.TransferAttemptFailed]) {
		q.Update(e.Data.Transfer, func(t *transfer) { t.Attempts = e.Data.Attempt })
		q.Defer(e.Data.Transfer, e.Data.NextAttemptDueAt)
	}),
	dcb.On(func(q *queue, e dcb.Event[domain.TransferExecuted]) { q.Remove(e.Data.Transfer) }),
	dcb.On(func(q *queue, e dcb.Event[domain.TransferAbandoned]) { q.Remove(e.Data.Transfer) }),
)
