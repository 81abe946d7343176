package eventlog

import (
	"errors"
	"time"

	"github.com/duly-go/duly/dcb"
)

const (
	// maxGroup bounds how long the first job of a transaction waits for the others.
	maxGroup = 1024

	// SQLite's write lock has no queue, so a writer that always has work would
	// starve other processes. After maxWritingTime it pauses.
	maxWritingTime = 100 * time.Millisecond
	// WriterPause is longer than other processes sleep between two tries for the lock.
	WriterPause = 3 * time.Millisecond
)

func (l *Log) writeLoop() {
	for {
		select {
		case <-l.closing:
			return
		case <-l.queue.ready:
		}
		for began := time.Now(); l.queue.length() > 0; {
			if !l.options.SoleWriter && time.Since(began) > maxWritingTime {
				time.Sleep(WriterPause)
				began = time.Now()
			}
			l.writer.mu.Lock()
			l.commitGroup()
			l.writer.trimWAL()
			l.writer.mu.Unlock()
		}
	}
}

// commitGroup commits the waiting jobs together. It takes them only once it has
// the file's lock, so that until then their callers can withdraw for certain.
func (l *Log) commitGroup() {
	tx, err := l.begin(func() bool { return l.queue.length() > 0 })
	if err != nil {
		l.queue.failAll(err)
	}
	if tx == nil {
		return
	}
	var group []*job
	for err == nil && len(group) < maxGroup && !tx.full() {
		j := l.queue.take()
		if j == nil {
			break
		}
		group = append(group, j)
		err = j.write(tx)
	}
	err = l.finish(tx, err)
	// One job may be at fault, such as the only one too large for the disk.
	separately := err != nil && len(group) > 1 && !errors.Is(err, dcb.ErrOutcomeUnknown)
	for _, j := range group {
		if separately {
			err = l.commitAlone(j)
		}
		j.done <- err
	}
}

func (l *Log) commitAlone(j *job) error {
	tx, err := l.begin(func() bool { return !j.abandoned.Load() && !l.isClosing() })
	switch {
	case err != nil:
		return err
	case tx == nil:
		return dcb.ErrUnavailable
	}
	return l.finish(tx, j.write(tx))
}

// begin waits for the file's write lock. It returns nil if, with or without the
// lock, the transaction is no longer wanted.
func (l *Log) begin(wanted func() bool) (*Tx, error) {
	for try := 1; ; try++ {
		tx, err := l.writer.begin()
		switch {
		case !wanted():
			if tx != nil {
				l.writer.rollback()
			}
			return nil, nil
		case err == nil:
			return tx, nil
		case FaultOf(err) != FaultBusy || try == busyTries:
			return nil, Explain(err)
		}
	}
}

// finish commits the transaction, unless its work ended in an error.
func (l *Log) finish(tx *Tx, err error) error {
	if err == nil {
		err = l.writer.commit(tx)
	} else {
		err = Explain(err)
	}
	if err != nil {
		l.writer.rollback()
		l.writer.reclaimWAL(err)
		return err
	}
	l.watch.advance(tx.head)
	return nil
}
