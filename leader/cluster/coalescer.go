package cluster

import (
	"context"
	"sync"

	"github.com/duly-go/duly/dcb"
)

// coalescer shares one question among concurrent callers. Each gets the answer of
// a round that began after its call, so no answer is older than its question.
type coalescer[T any] struct {
	tasks *taskGroup
	call  func() (T, error)

	mu      sync.Mutex
	next    *sharedCall[T]
	running bool
}

type sharedCall[T any] struct {
	done   chan struct{}
	answer T
	err    error
}

func (r *coalescer[T]) join() *sharedCall[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = &sharedCall[T]{done: make(chan struct{})}
	}
	joined := r.next
	if r.running = r.running || r.tasks.spawn(r.run); !r.running {
		r.next, joined.err = nil, dcb.ErrClosed
		close(joined.done)
	}
	return joined
}

func (r *coalescer[T]) run() {
	for {
		r.mu.Lock()
		current := r.next
		r.next, r.running = nil, current != nil
		r.mu.Unlock()
		if current == nil {
			return
		}
		current.answer, current.err = r.call()
		close(current.done)
	}
}

func (r *sharedCall[T]) wait(ctx context.Context) (answer T, err error) {
	select {
	case <-r.done:
		return r.answer, r.err
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}
