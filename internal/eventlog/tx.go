package eventlog

import (
	"os"
	"sync"

	"github.com/duly-go/duly/dcb"
)

// The writer is the one connection that writes, with what it keeps between transactions.
type writer struct {
	mu   sync.Mutex // held from BEGIN until after the checkpoint
	conn *Conn
	tail tail

	walPath        string
	wal            *os.File // opened when first measured
	nextCheckpoint int64
}

// A Tx is a write transaction. An error from any of its methods is a failure of
// the file, and must be returned to [Log.Write], which abandons the transaction.
type Tx struct {
	conn *Conn
	tail *tail
	head dcb.Position

	tokens    map[string]int64
	bookmarks map[string]bookmark
	highestID []byte
	header    []byte

	events, bytes int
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
