package managed

import (
	"cmp"
	"context"
	"slices"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// A history answers from the log for what a list does not hold in memory.
type history[V any] struct {
	mappings[V]
	name        string
	maxAttempts int
	store       dcb.Reader
	sources     dcb.Query
}

// owns tells the list's own events from those of its sources.
func (h *history[V]) owns(event dcb.Envelope) bool {
	return event.Stream == dcb.SystemStream && ops.Processor.ID(event) == h.name
}

// start finds the event that began the list, up to a position or with 0 anywhere.
func (h *history[V]) start(ctx context.Context, upTo dcb.Position) (event dcb.Event[listStarted], found bool, err error) {
	query := dcb.Query{systemEvents(ops.Processor.Tag(h.name), listStarted{}.EventType())}
	page, err := h.store.Read(ctx, dcb.ReadRequest{Query: query, UpTo: upTo, Limit: 1})
	if err != nil || len(page.Records) == 0 {
		return event, false, err
	}
	event, err = dcb.Decode[listStarted](page.Records[0])
	return event, err == nil, err
}

// lastClosings returns, without their values, those of the items that were ever
// closed up to a position, as they were the last time.
func (h *history[V]) lastClosings(ctx context.Context, refs []string, upTo dcb.Position) (map[string]*entry[V], error) {
	closed := map[string]*entry[V]{}
	types := []string{itemCompleted, itemAbandoned, itemResolvedEarly}
	for chunk := range slices.Chunk(refs, dcb.MaxQueryItems) {
		query := make(dcb.Query, len(chunk))
		for i, ref := range chunk {
			query[i] = systemEvents(itemTag(h.name, ref), types...)
		}
		for record, err := range dcb.ReadAll(ctx, h.store, dcb.ReadRequest{Query: query, UpTo: upTo}) {
			if err != nil {
				return nil, err
			}
			e, err := closedEntry[V](record)
			if err != nil {
				return nil, err
			}
			closed[e.ref] = e
		}
	}
	return closed, nil
}

// everAbandoned returns the items that were abandoned at some time up to a position.
func (h *history[V]) everAbandoned(ctx context.Context, upTo dcb.Position) (refs []string, err error) {
	query := dcb.Query{systemEvents(ops.Processor.Tag(h.name), itemAbandoned)}
	for record, err := range dcb.ReadAll(ctx, h.store, dcb.ReadRequest{Query: query, UpTo: upTo}) {
		if err != nil {
			return nil, err
		}
		if ref, ok := refIn(h.name, record.Envelope); ok {
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

func closedEntry[V any](record dcb.Record) (*entry[V], error) {
	o, err := decodeOutcome(record)
	return entryOf[V](o, record.Position), err
}

// entryOf returns an item as an outcome alone tells of it.
func entryOf[V any](o outcome, position dcb.Position) *entry[V] {
	return &entry[V]{
		collected: collected[V]{id: o.Ref, ref: o.Ref}, unmapped: true, origin: o.Origin,
		progress: new(o.progress), status: o.status(), maxAttempts: o.MaxAttempts, position: position,
	}
}

// restoreValues gives entries from the log their ids and values, by mapping the
// events that collected them again.
func (h *history[V]) restoreValues(ctx context.Context, entries ...*entry[V]) error {
	byOrigin := map[origin]map[string]*entry[V]{}
	for _, e := range entries {
		if byOrigin[e.origin] == nil {
			byOrigin[e.origin] = map[string]*entry[V]{}
		}
		byOrigin[e.origin][e.ref] = e
	}
	for origin, byRef := range byOrigin {
		record, found, err := h.find(ctx, origin)
		if err != nil {
			return err
		}
		if !found {
			continue
		}
		for _, item := range h.effectsOf([]dcb.Record{record}, []dcb.Query{dcb.All()})[0].collected {
			if e := byRef[item.ref]; e != nil && e.unmapped {
				e.collected, e.unmapped = item, false
			}
		}
	}
	return nil
}

// find reads an item's event at its position. An import may have renumbered the
// log, and then the event is looked for in its flow.
func (h *history[V]) find(ctx context.Context, o origin) (dcb.Record, bool, error) {
	inFlow := dcb.ReadRequest{Query: h.sources}
	if o.CorrelationID != "" {
		inFlow.Query = slices.Clone(h.sources)
		for i := range inFlow.Query {
			inFlow.Query[i].Tags = []dcb.Tag{dcb.Correlation.Tag(o.CorrelationID)}
		}
	}
	position := cmp.Or(o.Position, 1)
	for _, request := range []dcb.ReadRequest{{Query: dcb.All(), After: position - 1, UpTo: position}, inFlow} {
		for record, err := range dcb.ReadAll(ctx, h.store, request) {
			if err != nil || record.ID == o.Event {
				return record, err == nil, err
			}
		}
	}
	return dcb.Record{}, false, nil
}
