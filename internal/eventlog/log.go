package eventlog

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/duly-go/duly/dcb"
)

// Options change how a [Log] uses its file. The zero value is durable and may
// share the file with other processes.
type Options struct {
	// NoSync leaves syncing to the operating system, so a power cut can lose or
	// damage the file. It is for stores that a test throws away.
	NoSync bool
	// SoleWriter promises that nothing else writes to the file, which spares
	// [Log.Wait] from polling it.
	SoleWriter bool
}

// A Log is an open store file.
type Log struct {
	// These never change.
	path    string // absolute, with links resolved
	options Options

	// Each of these has its own lock.
	writer  writer     // the connection that writes
	queue   queue      // the writes that wait for it
	readers readerPool // the connections that read
	watch   watch      // the newest position, for Wait

	// These end the log.
	closing    chan struct{}  // closed when Close begins
	goroutines sync.WaitGroup // writeLoop and pollLoop
	closeOnce  sync.Once
	closeErr   error // set under closeOnce
}

var _ dcb.Store = (*Log)(nil)

// Open opens the store at path, and creates it if the file is missing or empty.
func Open(ctx context.Context, path string, options Options) (*Log, error) {
	realPath, c, err := openFile(ctx, path, options)
	if err != nil {
		return nil, fmt.Errorf("open store %q: %w", path, err)
	}
	return newLog(realPath, c, options), nil
}

func newLog(realPath string, c *Conn, options Options) *Log {
	l := &Log{
		path:    realPath,
		options: options,
		writer:  writer{conn: c, walPath: realPath + "-wal"},
		queue:   queue{ready: make(chan struct{}, 1)},
		readers: readerPool{path: realPath, slots: make(chan struct{}, readerCount())},
		watch:   watch{wanted: make(chan struct{}, 1)},
		closing: make(chan struct{}),
	}
	l.goroutines.Go(l.writeLoop)
	if !options.SoleWriter {
		l.goroutines.Go(l.pollLoop)
	}
	return l
}

// Path returns the absolute path of the file, with links resolved.
func (l *Log) Path() string { return l.path }

// Close lets the transaction under way finish, and fails queued and later calls
// with [dcb.ErrClosed]. It may be called more than once.
func (l *Log) Close() error {
	l.closeOnce.Do(func() {
		close(l.closing)
		l.queue.close()
		l.goroutines.Wait()
		// The writer goes last: only it can fold the write-ahead log into the file.
		l.closeErr = errors.Join(l.readers.close(), l.writer.close())
	})
	return l.closeErr
}

// Admit returns the reason, if any, why a call must not begin.
func (l *Log) Admit(ctx context.Context) error {
	if l.isClosing() {
		return dcb.ErrClosed
	}
	return ctx.Err()
}

func (l *Log) isClosing() bool {
	select {
	case <-l.closing:
		return true
	default:
		return false
	}
}

// Append implements [dcb.Store].
func (l *Log) Append(ctx context.Context, requests ...dcb.AppendRequest) ([]dcb.Result, error) {
	chain, err := Prepare(requests...)
	if err != nil {
		return nil, err
	}
	if len(chain) == 0 {
		return nil, l.Admit(ctx)
	}
	var outcome Outcome
	err = l.Write(ctx, func(tx *Tx) (err error) {
		outcome, err = tx.Apply(chain)
		return err
	})
	if err != nil {
		return nil, err
	}
	return outcome.Results, outcome.Refusal
}
