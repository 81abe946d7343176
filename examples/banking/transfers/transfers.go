// Package transfers sends money out of the bank, and has the bank's automation:
// a request puts a transfer on a to-do list, and ExecuteTransfer takes it to the
// payment gateway until it is executed or abandoned.
package transfers

import (
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/readmodel"
)

// gatewayPatience is how long a silent gateway is given before it counts as down.
const gatewayPatience = 30 * time.Second

// Limits say how many calls the gateway gets.
type Limits struct {
	// Workers is how many may be in flight; 0 means 1.
	Workers int
	// CallsPerSecond is how many may begin in a second, over all instances; 0 is no limit.
	CallsPerSecond int
}

// Feature adds the automation and the dead-letter view to an app, which must
// bind a [Gateway]. The waits after a decline or an outage start at retryDelay.
func Feature(
	deadLetters *readmodel.Publishing[DeadLetters], retryDelay time.Duration, limits Limits, snapshots readmodel.Snapshots,
) duly.Feature {
	return func(b *duly.Builder) {
		execute := newAutomation(duly.Port[Gateway](b), retryDelay, snapshots)
		// One worker keeps the order of the whole list. More keep that of each account.
		if limits.Workers > 1 {
			execute.Workers = limits.Workers
			execute.Lane = func(t item) string { return string(t.Value.Account) }
		}
		if limits.CallsPerSecond > 0 {
			execute.Rate = automation.Rate{Calls: limits.CallsPerSecond, Per: time.Second}
		}
		b.Add(execute, deadLetters)
	}
}

func newAutomation(
	gateway Gateway, retryDelay time.Duration, snapshots readmodel.Snapshots,
) *automation.Automation[domain.TransferID, transfer] {
	x := executor{gateway: gateway, retryDelay: retryDelay}
	list := automation.NewTodoList("TransfersToExecute", transfersToExecute)
	list.Snapshots = snapshots
	execute := automation.New("ExecuteTransfer", list, x.handle)
	execute.OnFailure = x.onFailure
	execute.HandleTimeout = gatewayPatience
	execute.Pacing.DelayBeforeNextBatch = automation.Backoff(retryDelay, max(retryDelay, time.Minute))
	return execute
}
