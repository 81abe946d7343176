package bank

import (
	"context"
	"fmt"
	"time"

	"github.com/duly-go/duly/ops"
)

const settleInterval = 20 * time.Millisecond

// Settle waits until no transfer is pending and every policy has reacted, on
// whichever instance. It sits out an outage, but not work that needs a person.
func (b *Bank) Settle(ctx context.Context) (Summary, error) {
	for {
		summary, err := b.Summary.Latest(ctx)
		if err != nil {
			return Summary{}, err
		}
		statuses, err := b.Statuses(ctx)
		if err != nil {
			return Summary{}, err
		}
		busy := summary.TransfersPending > 0
		for _, status := range statuses {
			busy = busy || status.Kind == ops.Policy && status.Lag > 0
		}
		if !busy {
			return b.Summary.Latest(ctx) // with the last reaction in it
		}
		if err := needsOperator(statuses); err != nil {
			return Summary{}, err
		}
		select {
		case <-ctx.Done():
			return Summary{}, ctx.Err()
		case <-time.After(settleInterval):
		}
	}
}

func needsOperator(statuses []ops.Status) error {
	const fix = "nothing is lost: remove the cause, then restart it in the console of `banking serve`, at /ops/"
	for _, status := range statuses {
		switch {
		case status.StoppedBy != nil:
			return fmt.Errorf("%s is stopped: %q; %s", status.Name, status.StoppedBy.Reason, fix)
		case status.StalledOn != "" && status.LastFailure != nil:
			return fmt.Errorf("%s is stalled: %q; %s", status.Name, status.LastFailure.Error, fix)
		}
	}
	return nil
}
