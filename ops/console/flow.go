package console

import (
	"context"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
)

func (c *console) flow(ctx context.Context, r request) (consoleapi.Flow, error) {
	id, err := consoleapi.ParseFlowRequest(r.URL.RawQuery)
	if err != nil {
		return consoleapi.Flow{}, err
	}
	flow := consoleapi.Flow{ID: id}
	var records []dcb.Record
	size := 0
	for record, err := range dcb.ReadAll(ctx, c.runtime.Store, dcb.ReadRequest{
		Query: dcb.Query{{Tags: []dcb.Tag{dcb.Correlation.Tag(id)}}}, Limit: consoleapi.MaxEventsPerPage + 1,
	}) {
		if err != nil {
			return flow, err
		}
		flow.Partial = len(records) == consoleapi.MaxEventsPerPage || size >= maxPageBytes
		if flow.Partial {
			break
		}
		records, size = append(records, record), size+len(record.Data)
	}
	flow.Events = causalOrder(records)
	return flow, nil
}

// causalOrder puts each event after its cause, depth first. Only an earlier
// event counts as a cause, so imported tags cannot make a cycle.
func causalOrder(records []dcb.Record) []consoleapi.FlowEvent {
	const noCause dcb.EventID = ""
	effects, seen := map[dcb.EventID][]dcb.Record{}, map[dcb.EventID]bool{}
	for _, record := range records {
		cause := dcb.CausedBy.ID(record)
		if !seen[cause] {
			cause = noCause
		}
		effects[cause], seen[record.ID] = append(effects[cause], record), true
	}
	ordered := make([]consoleapi.FlowEvent, 0, len(records))
	var descend func(cause dcb.EventID, depth int)
	descend = func(cause dcb.EventID, depth int) {
		for _, record := range effects[cause] {
			ordered = append(ordered, consoleapi.FlowEvent{Record: record, Depth: depth})
			descend(record.ID, depth+1)
		}
	}
	descend(noCause, 0)
	return ordered
}
