package eventlog

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly/dcb"
)

// stall blocks the writer inside a transaction, as a hung disk would. Calls made
// before resume join that transaction, which resume returns once it is over.
func stall(t *testing.T, l *Log) (resume func() *Tx) {
	resumed, done := make(chan struct{}), make(chan *Tx)
	go func() {
		var first *Tx
		_ = l.Write(t.Context(), func(tx *Tx) error {
			if first == nil {
				first = tx
			}
			<-resumed
			return nil
		})
		done <- first
	}()
	synctest.Wait()
	return func() *Tx {
		close(resumed)
		return <-done
	}
}

func enqueue(ctx context.Context, l *Log, request dcb.AppendRequest) func() error {
	defer synctest.Wait()
	return startAppend(ctx, l, request)
}

func TestWaitingAppendsCommitTogetherAndFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openFresh(t)
		claim := func(name string) dcb.AppendRequest {
			return dcb.AppendRequest{
				Events:    []dcb.Record{recordOf(name, "seat:1")},
				Condition: &dcb.Condition{Query: dcb.Query{{Tags: []dcb.Tag{"seat:1"}}}},
			}
		}
		impatient, cancel := context.WithCancel(t.Context())
		resume := stall(t, l)
		winner := enqueue(t.Context(), l, claim("Winner"))
		loser := enqueue(t.Context(), l, claim("Loser"))
		cancelled := enqueue(impatient, l, requestOf(recordOf("Cancelled")))
		bystander := enqueue(t.Context(), l, requestOf(recordOf("Bystander")))
		cancel()
		if err := cancelled(); !errors.Is(err, context.Canceled) || errors.Is(err, dcb.ErrOutcomeUnknown) {
			t.Fatalf("an append cancelled in the queue returned %v", err)
		}
		if tx := resume(); tx.events != 2 {
			t.Fatalf("the shared transaction stored %d events, want 2", tx.events)
		}
		succeed(t, errors.Join(winner(), bystander()))
		wantFailure(t, loser(), dcb.ErrConflict, `"Winner" at position 1`)
		wantTypes(t, l, dcb.All(), "Winner", "Bystander")
	})
}

func TestCallsMeetTheirDeadlinesOnAHungDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openFresh(t)
		hung := make(chan struct{})
		inASecond := func(call func(context.Context) error) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			began := time.Now()
			err := call(ctx)
			if took := time.Since(began); took != time.Second || !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a call returned %v after %v", err, took)
			}
			return err
		}

		chain, err := Prepare(requestOf(recordOf("Taken", "a")))
		succeed(t, err)
		err = inASecond(func(ctx context.Context) error {
			return l.Write(ctx, func(tx *Tx) error { <-hung; _, err := tx.Apply(chain); return err })
		})
		wantFailure(t, err, dcb.ErrOutcomeUnknown, "")

		err = inASecond(func(ctx context.Context) error { return startAppend(ctx, l, requestOf(recordOf("Queued")))() })
		if errors.Is(err, dcb.ErrOutcomeUnknown) {
			t.Errorf("an append that never left the queue returned %v", err)
		}
		for range readerCount() + 1 { // the last finds no connection free
			_ = inASecond(func(ctx context.Context) error {
				_, err := WithReader(ctx, l, func(*Conn) (bool, error) { <-hung; return true, nil })
				return err
			})
		}

		close(hung)
		store(t, l, recordOf("Later", "a"))
		wantTypes(t, l, dcb.All(), "Taken", "Later")
		wantTypes(t, l, dcb.Query{{Tags: []dcb.Tag{"a"}}}, "Taken", "Later")
	})
}

func TestFullDiskFailsOnlyWhatDoesNotFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openFresh(t)
		onWriter(t, l, "PRAGMA max_page_count = 40")
		large := dcb.AppendRequest{
			Events: []dcb.Record{recordOf("Half", "a"), bulky("Large", 1<<20)},
			Key:    "large", Bookmark: &dcb.BookmarkMove{Name: "b", From: dcb.NoBookmark, To: 1},
			Condition: &dcb.Condition{Query: dcb.Query{{Types: []string{"Half"}}}},
		}
		resume := stall(t, l)
		before := enqueue(t.Context(), l, requestOf(recordOf("Before")))
		refused := enqueue(t.Context(), l, large)
		after := enqueue(t.Context(), l, requestOf(recordOf("After")))
		resume()
		succeed(t, errors.Join(before(), after()))
		wantFailure(t, refused(), dcb.ErrUnavailable, "the disk is full: free some space")
		wantTypes(t, l, dcb.All(), "Before", "After")
		wantTypes(t, l, dcb.Query{{Types: []string{"Half", "After"}}, {Tags: []dcb.Tag{"a"}}}, "After")

		onWriter(t, l, "PRAGMA max_page_count = 100000")
		succeed(t, startAppend(t.Context(), l, large)())
		wantTypes(t, l, dcb.Query{{Types: []string{"Half", "Large"}}}, "Half", "Large")
	})
}

func TestUnconfirmedCommitIsAnUnknownOutcome(t *testing.T) {
	l := openFresh(t)
	// A deferred constraint is the one way to make COMMIT itself fail at will.
	onWriter(t, l, `PRAGMA foreign_keys = ON;
		CREATE TABLE t (id INTEGER PRIMARY KEY, parent REFERENCES t DEFERRABLE INITIALLY DEFERRED)`)
	err := l.Write(t.Context(), func(tx *Tx) error { return tx.conn.Exec("INSERT INTO t VALUES (1, 2)") })
	wantFailure(t, err, dcb.ErrOutcomeUnknown, "did not confirm the commit")
	store(t, l, recordOf("A"))
}

func TestLockedFile(t *testing.T) {
	t.Parallel()
	l := openFresh(t)
	locker := outsider(t, l.Path())
	succeed(t, locker.Exec("BEGIN IMMEDIATE"))
	wantTypes(t, openAt(t, l.Path(), Options{}), dcb.All())

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	awaitLate := startAppend(ctx, l, requestOf(recordOf("Late")))
	if err := awaitLate(); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, dcb.ErrOutcomeUnknown) {
		t.Fatalf("an append that never got the lock returned %v", err)
	}
	awaitRefused := startAppend(t.Context(), l, requestOf(recordOf("Refused")))
	wantFailure(t, awaitRefused(), dcb.ErrUnavailable, "another process keeps the file locked")

	patient := startAppend(t.Context(), l, requestOf(recordOf("Patient")))
	locker.rollback()
	succeed(t, patient())
	wantTypes(t, l, dcb.All(), "Patient")
}

func TestCloseFinishesTheWriteUnderWayAndFailsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openFresh(t)
		chain, err := Prepare(requestOf(recordOf("UnderWay")))
		succeed(t, err)
		hung, ended := make(chan struct{}), make(chan error, 2)
		go func() {
			ended <- l.Write(t.Context(), func(tx *Tx) error { <-hung; _, err := tx.Apply(chain); return err })
		}()
		synctest.Wait()
		queued := enqueue(t.Context(), l, requestOf(recordOf("Queued")))
		go func() { ended <- l.Close() }()
		wantFailure(t, queued(), dcb.ErrClosed, "")
		close(hung)
		succeed(t, errors.Join(<-ended, <-ended))
		wantTypes(t, openAt(t, l.Path(), Options{}), dcb.All(), "UnderWay")
	})
}

func TestTransactionTakesOnABoundedLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openFresh(t)
		resume := stall(t, l)
		var appends []func() error
		for i := range 6 {
			appends = append(appends, enqueue(t.Context(), l, requestOf(bulky(fmt.Sprint("E", i), 1<<20))))
		}
		if tx := resume(); tx.events != 4 {
			t.Errorf("one transaction took %d MiB, want 4", tx.events)
		}
		for _, wait := range appends {
			succeed(t, wait())
		}
	})
}

func TestWriterThatAlwaysHasWorkLetsGoOfTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openFresh(t)
		const transactions, each = 4, 60 * time.Millisecond
		began, done := time.Now(), make(chan error)
		for range transactions {
			go func() {
				done <- l.Write(t.Context(), func(tx *Tx) error {
					time.Sleep(each)
					tx.bytes = dcb.MaxAppendBytes
					return nil
				})
			}()
		}
		for range transactions {
			succeed(t, <-done)
		}
		if free := time.Since(began) - transactions*each; free != WriterPause {
			t.Fatalf("the lock was free for %v, want %v", free, WriterPause)
		}
	})
}
