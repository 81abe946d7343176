package processor

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/ops"
)

const (
	reportInterval = 100 * time.Millisecond
	// callsInterval is how often running calls are reported, since those move on
	// between steps.
	callsInterval = time.Second
	reportTimeout = time.Second
	reportedItems = 100
)

// A report is what a holder tells the other instances, and tools that have
// only the store, about its processor. Builds of different releases read each
// other's, so fields may only be added.
type report struct {
	Status ops.Status     `json:"status"`
	Query  dcb.Query      `json:"query,omitempty"`
	Items  *ops.ItemsPage `json:"items,omitempty"`
}

// report publishes the worker's state whenever it differs from the last one
// sent, a few times a second at most, and once more when the leadership ends.
func (w *Worker) report(leadership context.Context, lease leader.Lease, changed <-chan struct{}) {
	var sent []byte
	inFlight := 0
	for last := false; !last; sleep(leadership, reportInterval) {
		var calls <-chan time.Time
		if inFlight > 0 {
			calls = time.After(callsInterval)
		}
		select {
		case <-changed:
		case <-calls:
		case <-leadership.Done():
			last = true
		}
		ctx, cancel := context.WithTimeout(w.runtime.working, reportTimeout)
		_ = Guard(func() error { // a report is a courtesy, and the next step brings another
			status := w.localStatus()
			inFlight = status.CallsInFlight
			if encoded := w.encodeReport(ctx, status); !bytes.Equal(encoded, sent) && lease.Report(ctx, encoded) == nil {
				sent = encoded
			}
			return nil
		})
		cancel()
	}
}

func (w *Worker) encodeReport(ctx context.Context, status ops.Status) []byte {
	r := report{Status: status, Query: w.Query}
	if w.Items != nil {
		if page, err := w.Items(ctx, ops.ItemsRequest{Processor: w.Name, Limit: reportedItems}); err == nil {
			r.Items = &ops.ItemsPage{Items: page.Items, Partial: page.Partial || page.Next != ""}
			if r.Items.Partial && r.Status.ItemsAbandoned > 0 {
				r.Items.Items = w.withAbandoned(ctx, page.Items)
			}
		}
	}
	for {
		encoded, err := json.Marshal(r)
		switch {
		case err == nil && len(encoded) <= leader.MaxReportBytes:
			return encoded
		case r.Items != nil && len(r.Items.Items) > 0:
			r.Items = &ops.ItemsPage{Items: r.Items.Items[:len(r.Items.Items)/2], Partial: true}
		case r.Query != nil:
			r.Query = nil
		default:
			return nil
		}
	}
}

// withAbandoned adds the newest abandoned items, which closed ones would crowd out.
func (w *Worker) withAbandoned(ctx context.Context, front []ops.Item) []ops.Item {
	const abandoned = "abandoned"
	page, err := w.Items(ctx, ops.ItemsRequest{Processor: w.Name, Status: abandoned, Limit: reportedItems})
	if err != nil {
		return front
	}
	return append(slices.DeleteFunc(front, func(item ops.Item) bool { return item.Status == abandoned }), page.Items...)
}

func decodeReport(holder leader.Holder) report {
	var r report
	if json.Unmarshal(holder.Report, &r) != nil {
		r = report{}
	}
	r.Status.Name, r.Status.Leased, r.Status.Leader = holder.Lease, true, false
	if r.Status.Instructions == nil {
		r.Status.Instructions = []ops.Action{ops.Stop, ops.Restart, ops.HandOver}
	}
	return r
}
