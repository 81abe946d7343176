package maintenance

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/ops"
)

// numbered yields events without id or key, and then the extra appends.
func numbered(count, padding int, extra ...dcb.AppendRequest) iter.Seq2[ops.ImportRequest, error] {
	return func(yield func(ops.ImportRequest, error) bool) {
		for i := range count + len(extra) {
			request := requestOf(bulky(fmt.Sprint("N", i%7), padding+2))
			request.Events[0].Tags = []dcb.Tag{dcb.Tag(fmt.Sprint("n:", i))}
			if i >= count {
				request = extra[i-count]
			}
			if !yield(ops.ImportRequest{Events: request.Events, Key: request.Key, Lines: []int64{int64(i + 1)}}, nil) {
				return
			}
		}
	}
}

func TestAnInterruptedImportResumesWithoutIDs(t *testing.T) {
	const count = 2*importBatchEvents + 10
	path := newPath(t)
	for _, want := range []ops.Imported{
		{Stored: 1000, Anonymous: 1000},
		{Stored: 1000, Skipped: 1000, Anonymous: 1000},
		{Stored: 10, Skipped: 2000, Anonymous: 10},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		got, err := Import(ctx, path, numbered(count, 0), func(string, int64, int64) {
			if head, _ := openAt(t, path, eventlog.Options{NoSync: true}).Head(t.Context()); int64(head) > want.Skipped {
				cancel()
			}
		})
		cancel()
		if got != want || errors.Is(err, context.Canceled) == (want.Stored == 10) {
			t.Fatalf("got %+v and %v, want %+v", got, err, want)
		}
	}
	for i, record := range readWhole(t, openAt(t, path, eventlog.Options{}), dcb.ReadRequest{Query: dcb.All()}) {
		if record.Tags[0] != dcb.Tag(fmt.Sprint("n:", i)) {
			t.Fatalf("position %d holds %v", record.Position, record.Tags)
		}
	}
	wantEvents(t, path, count)
}

func TestALongImportLetsOthersWriteAndBoundsTheLog(t *testing.T) {
	l := openFresh(t)
	var turns, largest int64
	got, err := Import(t.Context(), l.Path(), numbered(100, 400<<10), func(string, int64, int64) {
		store(t, l, recordOf("Live"))
		info, _ := os.Stat(l.Path() + "-wal")
		turns, largest = turns+1, max(largest, info.Size())
	})
	if err != nil || got.Stored != 100 || turns < 10 || largest > eventlog.WALLimit+2*importBatchBytes {
		t.Fatalf("stored %+v (%v) in %d turns, with a log of up to %d bytes", got, err, turns, largest)
	}
}

func TestAKeyTakenDuringAnImportStopsIt(t *testing.T) {
	l := openFresh(t)
	theirs := dcb.AppendRequest{Events: []dcb.Record{recordOf("Theirs")}, Key: "k"}
	mine := dcb.AppendRequest{Events: []dcb.Record{recordOf("Mine")}, Key: "k"}
	got, err := Import(t.Context(), l.Path(), numbered(importBatchEvents+5, 0, mine), func(string, int64, int64) {
		_, err := l.Append(t.Context(), theirs)
		succeed(t, err)
	})
	wantFailure(t, err, dcb.ErrInvalid, `line 1006: key "k" is taken`)
	wantEvents(t, l.Path(), got.Stored+1)
}

func TestTwoImportsOfOneFileStoreItOnce(t *testing.T) {
	const count = importBatchEvents + 5
	path := newPath(t)
	_, err := Import(t.Context(), path, numbered(count, 0), func(string, int64, int64) {
		_, err := Import(t.Context(), path, numbered(count, 0), nil)
		succeed(t, err)
	})
	wantFailure(t, err, dcb.ErrRejected, "another import")
	wantEvents(t, path, count)
}
