package dulytest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
)

// An annotated event is a payload with something to say about its envelope.
type annotated struct {
	dcb.Payload
	amend func(*dcb.Record)
}

// Tagged returns the event with tags beyond its own, as [dcb.Decision.Raise]
// would add them. It serves both as a given event and as an expected one.
func Tagged(event dcb.Payload, tags ...dcb.Tag) dcb.Payload {
	return annotated{event, func(record *dcb.Record) {
		for _, tag := range tags {
			if !slices.Contains(record.Tags, tag) {
				record.Tags = append(record.Tags, tag)
			}
		}
	}}
}

// At returns the event with a time. A given event is stored with it, and leaves
// the clock alone; an expected event must have been stored at that time.
func At(when time.Time, event dcb.Payload) dcb.Payload {
	return annotated{event, func(record *dcb.Record) { record.Time = when }}
}

// Raw returns an event of type E as another build stored it: the JSON of the
// given version, with just the given tags.
func Raw[E dcb.Payload](version int, data string, tags ...dcb.Tag) dcb.Payload {
	var zero E
	return annotated{zero, func(record *dcb.Record) {
		record.Version, record.Data, record.Tags = version, json.RawMessage(data), slices.Clone(tags)
	}}
}

func encode(event dcb.Payload) (dcb.Record, error) {
	a, ok := event.(annotated)
	if !ok {
		return dcb.Encode(event)
	}
	record, err := encode(a.Payload)
	a.amend(&record)
	return record, err
}

func encodeAll(events []dcb.Payload) ([]dcb.Record, error) {
	records := make([]dcb.Record, len(events))
	for i, event := range events {
		var err error
		records[i], err = encode(event)
		if err != nil {
			return nil, fmt.Errorf("event %d of %d: %w", i+1, len(events), err)
		}
	}
	return records, nil
}

// seed stores events behind the app's back, each in a flow of its own.
func (r *harness) seed(events []dcb.Payload) (stored []dcb.Record, err error) {
	records, err := encodeAll(events)
	if err != nil {
		return nil, err
	}
	for i := range records {
		record := &records[i]
		if dcb.Actor.ID(record) == "" {
			record.Tags = append(record.Tags, dcb.Actor.Tag(harnessName))
		}
		if dcb.Correlation.ID(record) == "" {
			record.Tags = append(record.Tags, dcb.Correlation.Tag(r.newFlow()))
		}
	}
	for chunk := range slices.Chunk(records, dcb.MaxAppendBytes/(2*dcb.MaxPayloadBytes)) {
		result, err := r.store.write(context.Background(), dcb.AppendRequest{Events: chunk})
		if err != nil {
			return nil, err
		}
		stored = append(stored, result.Events...)
	}
	return stored, nil
}

// give stores the events of a Given, which are no part of the round before it.
func (r *harness) give(events []dcb.Payload) {
	r.t.Helper()
	if r.last.to < 0 {
		r.last.to = r.store.head()
	}
	_, err := r.seed(events)
	r.must(err)
}
