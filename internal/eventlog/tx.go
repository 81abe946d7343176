package eventlog

import (
	"os"
	"sync"

	"github.com/duly-go/duly/dcb"
)

// The writer is the one connection that writes, with what it keeps between transactions.
type writer struct {
	walPath string // never changes

	// mu guards the rest, and is held from BEGIN until after the checkpoint.
	mu             sync.Mutex
	conn           *Conn
	tail           tail     // the newest events, to check conditions against
	wal            *os.File // opened when first measured
	nextCheckpoint int64    // the size of wal at which to try a blocked checkpoint again
}

// A Tx is a write transaction. An error from any of its methods is a failure of
// the file, and must be returned to [Log.Write], which abandons the transaction.
type Tx struct {
	// These are the writer's, whose lock guards the whole Tx.
	conn *Conn
	tail *tail

	// These spare the transaction from reading again what it has read or written.
	head      dcb.Position
	tokens    map[string]int64    // by lease
	bookmarks map[string]bookmark // the moved ones are written at the commit
	highestID []byte              // an id above it is new; nil until first needed

	header        []byte // a buffer for encoding
	events, bytes int    // stored so far, to tell when the transaction is full
}

// Head returns the newest position, this transaction's events included.
func (tx *Tx) Head() dcb.Position { return tx.head }

// Conn returns the connection, for reads and for tables of which a Tx remembers nothing.
func (tx *Tx) Conn() *Conn { return tx.conn }

// full says that the transaction should take on no more callers.
func (tx *Tx) full() bool {
	return tx.events >= dcb.MaxAppendEvents/4 || tx.bytes >= dcb.MaxAppendBytes/2
}

// begin makes one short try for the file's write lock.
func (w *writer) begin() (*Tx, error) {
	if err := w.conn.Exec("BEGIN IMMEDIATE"); err != nil {
		return nil, err
	}
	head, err := w.conn.refresh()
	if err != nil {
		w.rollback()
		return nil, err
	}
	w.tail.resumeAt(head)
	return &Tx{conn: w.conn, tail: &w.tail, head: head, tokens: map[string]int64{}, bookmarks: map[string]bookmark{}}, nil
}

func (w *writer) commit(tx *Tx) error {
	if err := tx.saveBookmarks(); err != nil {
		return Explain(err)
	}
	if err := w.conn.Exec("COMMIT"); err != nil {
		return explainCommit(err)
	}
	return nil
}

func (w *writer) rollback() {
	w.conn.rollback()
	w.tail = tail{}
}

func (w *writer) close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wal != nil {
		_ = w.wal.Close() // nothing was written through it
	}
	return w.conn.Close()
}
