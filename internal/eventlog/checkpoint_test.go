package eventlog

import (
	"context"
	"iter"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
)

// appendMiB returns the size of the write-ahead log after each append.
func appendMiB(t *testing.T, l *Log, count int) (sizes []int64) {
	chain, err := Prepare(requestOf(bulky("Large", 1<<20)))
	succeed(t, err)
	event := &chain[0].Events[0]
	for range count {
		fresh, err := Prepare(requestOf(recordOf("Large")))
		succeed(t, err)
		event.ID = fresh[0].Events[0].ID
		succeed(t, l.Write(t.Context(), func(tx *Tx) error { _, err := tx.Apply(chain); return err }))
		info, err := os.Stat(l.Path() + "-wal")
		succeed(t, err)
		sizes = append(sizes, info.Size())
	}
	return sizes
}

func TestWALStaysBoundedUnderReadersAndAbandonedIterators(t *testing.T) {
	l := openFresh(t)
	events := make([]dcb.Record, 2*pageRecords)
	for i := range events {
		events[i] = recordOf("Small")
	}
	store(t, l, events...)
	small := dcb.ReadRequest{Query: dcb.Query{{Types: []string{"Small"}}}}

	next, stop := iter.Pull2(dcb.ReadAll(t.Context(), l, small))
	defer stop()
	if _, err, ok := next(); err != nil || !ok {
		t.Fatal(err, ok)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer cancel()
	// Slow reads overlap, so that at no moment the log is free of them.
	older, newer := outsider(t, l.Path()), outsider(t, l.Path())
	readers.Go(func() {
		pace := time.NewTicker(25 * time.Millisecond)
		defer pace.Stop()
		for ; ctx.Err() == nil; <-pace.C {
			_ = newer.Script("BEGIN; SELECT max(position) FROM events")
			older.rollback()
			older, newer = newer, older
		}
	})
	readers.Go(func() {
		for ctx.Err() == nil {
			_, _ = l.Read(ctx, small)
		}
	})
	for i, size := range appendMiB(t, l, 80) {
		if size >= 64<<20 {
			t.Fatalf("the write-ahead log has %d MiB after %d appends", size>>20, i+1)
		}
	}
}

func TestWALShrinksOnceAnOutsideReaderLetsGo(t *testing.T) {
	l := openFresh(t)
	reader := outsider(t, l.Path())
	succeed(t, reader.Script("BEGIN; SELECT count(*) FROM events"))
	if size := appendMiB(t, l, 18)[17]; size <= WALLimit {
		t.Fatalf("the reader did not hold the log back: it has %d bytes", size)
	}
	reader.rollback()
	if size := appendMiB(t, l, 8)[7]; size > WALLimit {
		t.Fatalf("the log stays at %d bytes", size)
	}
}
