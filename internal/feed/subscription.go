package feed

import (
	"context"

	"github.com/duly-go/duly/dcb"
)

// A Subscription is one reader's view of the feed: the events of one query.
type Subscription struct {
	feed  *Feed
	query dcb.Query
	wake  chan struct{}
	// matched is a position after which the feed has seen no match.
	matched dcb.Position
}

// Subscribe starts watching for the events that query matches.
func (f *Feed) Subscribe(query dcb.Query) *Subscription {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &Subscription{feed: f, query: query, wake: make(chan struct{}, 1), matched: f.head}
	f.all = append(f.all, s)
	for _, item := range query {
		if len(item.Types) == 0 {
			f.anyType = append(f.anyType, s)
		}
		for _, name := range item.Types {
			f.byType[name] = append(f.byType[name], s)
		}
	}
	return s
}

func (s *Subscription) match(position dcb.Position) {
	s.matched = position
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Wake signals that a match may have arrived. The signal is kept until taken,
// so one that comes between a read and the wait is not lost.
func (s *Subscription) Wake() <-chan struct{} { return s.wake }

// Drain forgets the pending signal. Call it before reading, never after.
func (s *Subscription) Drain() {
	select {
	case <-s.wake:
	default:
	}
}

// Through returns how far a reader at position has in effect read the log: to
// the feed's head if nothing after position matches.
func (s *Subscription) Through(position dcb.Position) dcb.Position {
	s.feed.mu.RLock()
	defer s.feed.mu.RUnlock()
	if s.matched > position {
		return position
	}
	return max(position, s.feed.head)
}

// MatchesAfter reports whether the feed may have seen a match after position.
func (s *Subscription) MatchesAfter(position dcb.Position) bool {
	s.feed.mu.RLock()
	defer s.feed.mu.RUnlock()
	return s.matched > position
}

// Read returns a page of the matches with after < position <= upTo. The
// payloads are shared and must not be changed.
func (s *Subscription) Read(ctx context.Context, after, upTo dcb.Position, limit int) (dcb.Page, error) {
	if err := s.feed.Advance(ctx, upTo); err != nil || s.Through(after) >= upTo {
		return dcb.Page{}, err
	}
	request := dcb.ReadRequest{Query: s.query, After: after, UpTo: upTo, Limit: limit}
	if page, ok := s.feed.fromTail(request); ok {
		return page, nil
	}
	return s.feed.store.Read(ctx, request)
}
