package dulytest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/internal/eventlog/filelease"
)

// A store is a real log that remembers what it stored, and gives events the
// same ids in every run of a test.
type store struct {
	*eventlog.Log
	*filelease.Elector
	now func() time.Time
	// test keeps the ids of different tests apart, for what outlives one of them.
	test string

	// mu guards the rest, since a handler may write from a goroutine of its own.
	mu sync.Mutex
	// records is a copy of the whole log.
	records []dcb.Record
	// countByLineage counts the stored events of each lineage.
	countByLineage map[lineage]int
}

// A lineage tells events apart without their position, which a crash may
// change, and without their payload, which may hold generated fields.
type lineage struct {
	eventType, actor string
	cause            dcb.EventID
}

func lineageOf(event dcb.Record) lineage {
	return lineage{event.Type, dcb.Actor.ID(event), dcb.CausedBy.ID(event)}
}

func (l lineage) id(test string, ordinal int) dcb.EventID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s %d", test, l.eventType, l.actor, l.cause, ordinal))
	id := ulid.ULID(sum[:16])
	_ = id.SetTime(ulid.Timestamp(Epoch())) // fails only for a time out of range
	return dcb.EventID(id.String())
}

func openStore(path, test string, now func() time.Time) (*store, error) {
	log, err := eventlog.Open(context.Background(), path, eventlog.Options{NoSync: true, SoleWriter: true})
	if err != nil {
		return nil, err
	}
	return &store{Log: log, Elector: filelease.New(log), now: now, test: test, countByLineage: map[lineage]int{}}, nil
}

func (s *store) close() error {
	s.Elector.Close()
	return s.Log.Close()
}

// write carries out one request.
func (s *store) write(ctx context.Context, request dcb.AppendRequest) (dcb.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return dcb.Result{}, err
	}
	request.Events = slices.Clone(request.Events)
	added := map[lineage]int{}
	for i := range request.Events {
		event := &request.Events[i]
		line := lineageOf(*event)
		added[line]++
		if event.ID == "" {
			event.ID = line.id(s.test, s.countByLineage[line]+added[line])
		}
		if event.Time.IsZero() {
			event.Time = s.now()
		}
	}
	// Never given up halfway, so that the records cannot miss what the file has.
	results, err := s.Append(context.WithoutCancel(ctx), request)
	if err != nil {
		return dcb.Result{}, err
	}
	if !results[0].Duplicate {
		s.records = append(s.records, results[0].Events...)
		for line, count := range added {
			s.countByLineage[line] += count
		}
	}
	return results[0], nil
}

func (s *store) head() dcb.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return dcb.Position(len(s.records))
}

// after returns the stored events after a position, those of the system stream too.
func (s *store) after(position dcb.Position) []dcb.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.records[position:])
}

// setBookmark moves a bookmark from wherever it is.
func (s *store) setBookmark(name string, to dcb.Position) error {
	ctx := context.Background()
	bookmarks, readErr := s.Bookmarks(ctx)
	_, err := s.write(ctx, dcb.AppendRequest{Bookmark: &dcb.BookmarkMove{Name: name, From: bookmarks[name], To: to}})
	return errors.Join(readErr, err)
}
