package eventlog

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
)

// A Chain is the requests of one call, valid and with every id, time, stream
// and version filled in.
type Chain []dcb.AppendRequest

// entropy buffers random bytes. Ids that rise keep their index cheap to write.
var entropy = &ulid.LockedMonotonicReader{MonotonicReader: ulid.Monotonic(rand.Reader, 0)}

// Prepare validates the requests and returns them as a chain that shares no
// memory with them, since the writer may outlast a caller that gives up.
func Prepare(requests ...dcb.AppendRequest) (Chain, error) {
	if err := dcb.ValidateAppend(requests...); err != nil {
		return nil, err
	}
	now := time.Now()
	chain := Chain(slices.Clone(requests))
	for i := range chain {
		request := &chain[i]
		request.Events = slices.Clone(request.Events)
		for j := range request.Events {
			if err := complete(&request.Events[j], now); err != nil {
				return nil, err
			}
		}
		if condition := request.Condition; condition != nil {
			request.Condition = &dcb.Condition{Query: cloneQuery(condition.Query), After: condition.After}
		}
		if request.Bookmark != nil {
			request.Bookmark = new(*request.Bookmark)
		}
	}
	return chain, nil
}

func complete(event *dcb.Record, now time.Time) error {
	if event.ID == "" {
		id, err := ulid.New(ulid.Timestamp(now), entropy)
		if err != nil {
			return fmt.Errorf("make an event id: %w", err)
		}
		event.ID = dcb.EventID(id.String())
	}
	if event.Time.IsZero() {
		event.Time = now
	}
	event.Time = time.Unix(0, event.Time.UnixNano()).UTC()
	event.Stream = cmp.Or(event.Stream, dcb.DomainStream)
	event.Version = cmp.Or(event.Version, 1)
	event.Tags = append([]dcb.Tag(nil), event.Tags...)
	event.Data = bytes.Clone(event.Data)
	return nil
}

func cloneQuery(query dcb.Query) dcb.Query {
	clone := slices.Clone(query)
	for i := range clone {
		clone[i].Types = slices.Clone(clone[i].Types)
		clone[i].Tags = slices.Clone(clone[i].Tags)
	}
	return clone
}
