package eventlog

import (
	"io"
	"os"
)

const (
	// WALLimit is the size at which the write-ahead log is folded into the file,
	// and to which SQLite cuts it afterwards. So a larger one is full.
	WALLimit = 16 << 20
	// walRetryStep is how much it may grow before a blocked checkpoint is tried again.
	walRetryStep = 4 << 20
	// checkpointTries of BusyMillis each outlast any of this package's reads.
	checkpointTries = 50
)

// trimWAL restarts a full write-ahead log. SQLite's own checkpoints do not wait
// for readers, so under overlapping reads they would never get to restart it.
// A failure loses nothing, and a later commit tries again.
func (w *writer) trimWAL() {
	size, err := w.walSize()
	if err != nil || size <= WALLimit {
		w.nextCheckpoint = 0
		return
	}
	if size < w.nextCheckpoint {
		return
	}
	w.nextCheckpoint = 0
	restarted := w.checkpoint()
	if !restarted {
		w.nextCheckpoint = size + walRetryStep
	}
}

// walSize seeks, because after a stat Linux gives the next write a new timestamp,
// which the next commit must then sync as well.
func (w *writer) walSize() (size int64, err error) {
	if w.wal == nil {
		if w.wal, err = os.Open(w.walPath); err != nil {
			return 0, err
		}
	}
	return w.wal.Seek(0, io.SeekEnd)
}

// reclaimWAL lets the next transaction reuse the log's space if it cannot grow.
func (w *writer) reclaimWAL(cause error) {
	if kind := FaultOf(cause); kind == FaultFull || kind == FaultWrite {
		w.checkpoint()
	}
}

// checkpoint reports whether the next transaction will start the log afresh.
func (w *writer) checkpoint() bool {
	for range checkpointTries {
		blocked, _, err := w.conn.Integer("PRAGMA wal_checkpoint(RESTART)")
		if err != nil || blocked == 0 {
			return err == nil
		}
	}
	return false
}
