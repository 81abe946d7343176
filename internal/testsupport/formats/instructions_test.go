package formats

import (
	"testing"

	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

// What the operator says at noon.
var (
	stopInvoice    = ops.Instruction{Action: ops.Stop, Processor: "Invoice", By: "operator", Reason: "audit"}
	rebuildSales   = ops.Instruction{Action: ops.Rebuild, Processor: "Sales", By: "operator"}
	restartChores  = ops.Instruction{Action: ops.Restart, Processor: "Chores", By: "operator"}
	sweepChores    = ops.Instruction{Action: ops.Sweep, Processor: "Chores", By: "operator"}
	handOverChores = ops.Instruction{Action: ops.HandOver, Processor: "Chores", By: "operator", To: "a"}
	rebuildReport  = ops.Instruction{Action: ops.Rebuild, Processor: "Report", By: "operator"}
	retryRefund    = ops.Instruction{Action: ops.Retry, Processor: "Refund", By: "operator", Item: retried}
)

func skipLateOrder(t *testing.T, store dcb.Store) ops.Instruction {
	event := read(t, store, dcb.Query{{Tags: []dcb.Tag{order.Tag(late)}}})[0]
	return ops.Instruction{Action: ops.Skip, Processor: "Report", By: "operator", Reason: "unfit", Event: event.ID}
}

func (s *scene) instruct(t *testing.T, instructions ...ops.Instruction) {
	t.Helper()
	for _, instruction := range instructions {
		Must(t, s.Instruct(t.Context(), instruction))
	}
}

func checkInstructions(t *testing.T, store dcb.Store) {
	Same(t, "instructions", Payloads[ops.Instruction](t, store),
		stopInvoice, skipLateOrder(t, store), rebuildSales, restartChores, sweepChores, handOverChores, rebuildReport, retryRefund)
}
