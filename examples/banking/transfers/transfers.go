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

// Feature adds the automation and the dead-letter view to an app, which must
// bind a [Gateway]. The waits after a decline or an outage start at retryDelay.
func Feature(deadLetters *readmodel.Publishing[DeadLetters], retryDelay time.Duration, snapshots readmodel.Snapshots) duly.Feature {
	return func(b *duly.Builder) {
		b.Add(newAutomation(duly.Port[Gateway](b), retryDelay, snapshots), deadLetters)
	}
}

func newAutomation(gateway Gateway, retryDelay time.Duration, snapshots readmodel.Snapshots) *automation.Automation[domain.TransferID, transfer] {
	x := executor{gateway: gateway, retryDelay: retryDelay}
	list := automation.NewTodoList("TransfersToExecute", transfersToExecute)
	list.Snapshots = snapshots
	execute := automation.New("ExecuteTransfer", list, x.handle)
	execute.OnFailure = x.onFailure
	execute.HandleTimeout = gatewayPatience
	execute.Pacing.DelayBeforeNextBatch = automation.Backoff(retryDelay, max(retryDelay, time.Minute))
	return execute
}
