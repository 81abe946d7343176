package feed_test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/internal/feed"
)

const (
	logLength = 3000
	pageSize  = 7
)

var errDisk = errors.New("the disk failed")

// shortPages makes a small log span many pages. A read fails if it would return failAt.
type shortPages struct {
	dcb.Store
	failAt dcb.Position
	reads  atomic.Int64
}

func (s *shortPages) Read(ctx context.Context, request dcb.ReadRequest) (dcb.Page, error) {
	s.reads.Add(1)
	request.Limit = min(cmp.Or(request.Limit, pageSize), pageSize)
	page, err := s.Store.Read(ctx, request)
	if slices.ContainsFunc(page.Records, func(r dcb.Record) bool { return r.Position == s.failAt }) {
		return dcb.Page{}, errDisk
	}
	return page, err
}

// subscribe stores a log, and returns a subscription with the positions that it matches.
func subscribe(t *testing.T, wanted func(dcb.Position) bool) (*feed.Subscription, *shortPages, []dcb.Position) {
	log, err := eventlog.Open(t.Context(), filepath.Join(t.TempDir(), "log.db"), eventlog.Options{NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	var matches []dcb.Position
	events := make([]dcb.Record, logLength)
	for i := range events {
		events[i] = dcb.Record{Envelope: dcb.Envelope{Type: "Other"}, Data: []byte("{}")}
		if position := dcb.Position(i + 1); wanted(position) {
			events[i].Type, matches = "Wanted", append(matches, position)
		}
	}
	if _, err := log.Append(t.Context(), dcb.AppendRequest{Events: events}); err != nil {
		t.Fatal(err)
	}
	store := &shortPages{Store: log}
	return feed.New(store).Subscribe(dcb.Query{{Types: []string{"Wanted"}}}), store, matches
}

func collect(
	t *testing.T, s *feed.Subscription, after, upTo dcb.Position, limit int,
) (got []dcb.Position, covered dcb.Position, err error) {
	covered = after
	for page, err := range s.Pages(t.Context(), after, upTo, limit) {
		if err != nil {
			return got, covered, err
		}
		for _, record := range page.Records {
			got = append(got, record.Position)
		}
		covered = feed.Covered(page, upTo)
	}
	return got, covered, nil
}

func TestPagesYieldEachMatchOnceInOrderHoweverTheyAreSpread(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	density := 1.0
	s, store, matches := subscribe(t, func(dcb.Position) bool {
		if r.IntN(60) == 0 {
			density = []float64{0, 0, 0.05, 0.5, 1}[r.IntN(5)]
		}
		return r.Float64() < density
	})
	between := func(after, upTo dcb.Position) []dcb.Position {
		return slices.DeleteFunc(slices.Clone(matches), func(p dcb.Position) bool { return p <= after || p > upTo })
	}
	for range 200 {
		after := dcb.Position(r.IntN(logLength))
		upTo, limit := min(after+dcb.Position(r.IntN(600)), logLength), r.IntN(2)*r.IntN(100)
		store.failAt = dcb.Position(r.IntN(logLength))
		want := between(after, upTo)
		limited := limit > 0 && len(want) >= limit
		if limited {
			want = want[:limit]
		}
		got, covered, err := collect(t, s, after, upTo, limit)
		if !slices.Equal(got, between(after, covered)) || err == nil && (!slices.Equal(got, want) || !limited && covered != upTo) {
			t.Fatalf("(%d, %d] limit %d: got %v up to %d, %v; want %v", after, upTo, limit, got, covered, err, want)
		}
		if err != nil && !errors.Is(err, errDisk) {
			t.Fatal(err)
		}
	}
}

func TestPagesCrossAStretchWithoutMatchesInFewReads(t *testing.T) {
	s, store, matches := subscribe(t, func(p dcb.Position) bool { return p <= 3*pageSize || p == logLength })
	got, _, err := collect(t, s, 0, logLength, 0)
	if err != nil || !slices.Equal(got, matches) || store.reads.Load() > 20 {
		t.Errorf("got %v, %v in %d reads", got, err, store.reads.Load())
	}
}
