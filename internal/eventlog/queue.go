package eventlog

import (
	"container/list"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/duly-go/duly/dcb"
)

// A job is one call of Write.
type job struct {
	write     func(*Tx) error
	done      chan error    // gets the outcome, and has room for it
	element   *list.Element // guarded by queue.mu; nil once out of the queue
	abandoned atomic.Bool   // the caller left after the writer took the job
}

// A queue holds the jobs that the writer has not taken yet.
type queue struct {
	ready chan struct{} // wakes the writer

	mu     sync.Mutex // guards the rest
	jobs   list.List  // oldest first
	closed bool
}

// Write runs write in a transaction that it may share with other callers, and
// returns once that is durable. If write fails, nothing of it is stored. It runs
// on the writer's goroutine, and again if a neighbour made the transaction fail.
//
// If ctx ends first, Write returns its error at once. That is also
// [dcb.ErrOutcomeUnknown] if write had begun, and then it may still be running:
// read what it leaves behind only after a nil error.
func (l *Log) Write(ctx context.Context, write func(*Tx) error) error {
	if err := l.Admit(ctx); err != nil {
		return err
	}
	j := &job{write: write, done: make(chan error, 1)}
	l.queue.push(j)
	select {
	case err := <-j.done:
		return err
	case <-ctx.Done():
	}
	withdrawn := l.queue.withdraw(j)
	if withdrawn {
		return ctx.Err()
	}
	j.abandoned.Store(true)
	select {
	case err := <-j.done:
		return err
	default:
		return fmt.Errorf("%w: %w", dcb.ErrOutcomeUnknown, ctx.Err())
	}
}

func (q *queue) push(j *job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		j.done <- dcb.ErrClosed
		return
	}
	j.element = q.jobs.PushBack(j)
	signal(q.ready)
}

// withdraw reports whether the job was still queued.
func (q *queue) withdraw(j *job) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j.element == nil {
		return false
	}
	q.jobs.Remove(j.element)
	j.element = nil
	return true
}

// take returns the oldest job, or nil.
func (q *queue) take() *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.jobs.Len() == 0 {
		return nil
	}
	j := q.jobs.Remove(q.jobs.Front()).(*job)
	j.element = nil
	return j
}

func (q *queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.jobs.Len()
}

func (q *queue) failAll(err error) {
	for range q.length() {
		if j := q.take(); j != nil {
			j.done <- err
		}
	}
}

func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.failAll(dcb.ErrClosed)
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
