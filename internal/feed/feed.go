// Package feed reads the tail of the log once for all processors of an app. It
// keeps the newest records in memory and wakes only the subscribers that they
// match, so a processor with nothing to do costs an append nothing.
//
// Whoever needs a position first fetches it, so the feed works with or without
// [Feed.Follow] running.
package feed

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
)

const (
	tailRecords = 4096
	tailBytes   = 16 << 20
	retryDelay  = 100 * time.Millisecond
)

// A Feed is the shared tail of one store.
type Feed struct {
	store dcb.Store
	// fetching is a lock that a context can give up on. One read of the store runs at a time.
	fetching chan struct{}

	// mu guards the rest, and each subscription's matched.
	mu sync.RWMutex
	// tail holds every record with base < position <= head.
	base, head dcb.Position
	tail       []dcb.Record
	// bytes is the size of the tail's payloads.
	bytes int
	// all has every subscription. The other two find those that a type may match.
	all     []*Subscription
	byType  map[string][]*Subscription
	anyType []*Subscription
}

// New returns a feed that has read nothing yet.
func New(store dcb.Store) *Feed {
	return &Feed{store: store, fetching: make(chan struct{}, 1), byType: map[string][]*Subscription{}}
}

// Head returns how far the feed has read.
func (f *Feed) Head() dcb.Position {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.head
}

// Follow advances with the store until ctx ends.
func (f *Feed) Follow(ctx context.Context) {
	for ctx.Err() == nil {
		if err := f.Advance(ctx, f.Head()+1); err != nil {
			// Each processor meets the same error at its next step, and reports it.
			select {
			case <-ctx.Done():
			case <-time.After(retryDelay):
			}
		}
	}
}

// Advance returns once the feed has read up to target, waiting for the store to
// get there if it must.
func (f *Feed) Advance(ctx context.Context, target dcb.Position) error {
	if f.Head() >= target {
		return nil
	}
	head, err := f.store.Wait(ctx, target-1)
	if err != nil {
		return err
	}
	select {
	case f.fetching <- struct{}{}:
		defer func() { <-f.fetching }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for from := f.Head(); from < target; from = f.Head() {
		if head-from > tailRecords/2 {
			f.skipTo(head)
			break
		}
		page, err := f.store.Read(ctx, dcb.ReadRequest{Query: dcb.All(), After: from, UpTo: head})
		if err != nil {
			return err
		}
		f.extend(page.Records, Covered(page, head))
	}
	return nil
}

// Offer spares the feed a read, if it has got as far as these records, which this
// instance has just appended in one piece. It keeps them.
func (f *Feed) Offer(ctx context.Context, records []dcb.Record) error {
	if len(records) == 0 || f.Head() < records[0].Position-1 {
		return nil
	}
	// The feed must never be ahead of the local copy.
	last := records[len(records)-1].Position
	_, err := f.store.Wait(ctx, last-1)
	if err == nil {
		f.extend(records, last)
	}
	return err
}

// Covered returns how far a forward page of a read up to upTo accounts for the log.
func Covered(page dcb.Page, upTo dcb.Position) dcb.Position {
	if page.More && len(page.Records) > 0 {
		return page.Records[len(page.Records)-1].Position
	}
	return upTo
}

// skipTo passes over a long stretch unread. Any of it may match, so every
// subscriber reads it from the store, through the indexes.
func (f *Feed) skipTo(head dcb.Position) {
	f.mu.Lock()
	defer f.mu.Unlock()
	head = max(head, f.head)
	f.base, f.head, f.tail, f.bytes = head, head, nil, 0
	for _, s := range f.all {
		s.match(head)
	}
}

func (f *Feed) extend(records []dcb.Record, head dcb.Position) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// An offer and a read may bring the same records.
	for len(records) > 0 && records[0].Position <= f.head {
		records = records[1:]
	}
	for i := range records {
		record := &records[i]
		f.bytes += len(record.Data)
		for _, candidates := range [...][]*Subscription{f.byType[record.Type], f.anyType} {
			for _, s := range candidates {
				if s.matched < record.Position && s.query.Matches(record.Envelope) {
					s.match(record.Position)
				}
			}
		}
	}
	f.tail, f.head = append(f.tail, records...), max(head, f.head)
	if len(f.tail) > tailRecords || f.bytes > tailBytes {
		f.trim()
	}
}

func (f *Feed) trim() {
	dropped := 0
	for ; len(f.tail)-dropped > tailRecords/2 || f.bytes > tailBytes/2; dropped++ {
		f.bytes -= len(f.tail[dropped].Data)
		f.base = f.tail[dropped].Position
	}
	f.tail = slices.Delete(f.tail, 0, dropped)
}

// fromTail answers a forward read from memory, if the tail reaches back so far.
func (f *Feed) fromTail(request dcb.ReadRequest) (page dcb.Page, ok bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if request.After < f.base {
		return page, false
	}
	first := sort.Search(len(f.tail), func(i int) bool { return f.tail[i].Position > request.After })
	for i := first; i < len(f.tail) && f.tail[i].Position <= request.UpTo; i++ {
		if !request.Query.Matches(f.tail[i].Envelope) {
			continue
		}
		if request.Limit > 0 && len(page.Records) == request.Limit {
			page.More = true
			break
		}
		record := f.tail[i]
		record.Tags = slices.Clone(record.Tags) // handlers get the tags, and may sort them
		page.Records = append(page.Records, record)
	}
	return page, true
}
