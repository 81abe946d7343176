package cluster

import (
	"context"
	"sync"

	"github.com/duly-go/duly/dcb"
)

// rounds shares one question among concurrent callers. Each gets the answer of
// a round that began after its call, so no answer is older than its question.
type rounds[T any] struct {
	crew *crew
	ask  func() (T, error)

	mu      sync.Mutex
	next    *round[T]
	running bool
}

type round[T any] struct {
	done   chan struct{}
	answer T
	err    error
}

func (r *rounds[T]) join() *round[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = &round[T]{done: make(chan struct{})}
	}
	joined := r.next
	if r.running = r.running || r.crew.spawn(r.run); !r.running {
		r.next, joined.err = nil, dcb.ErrClosed
		close(joined.done)
	}
	return joined
}

func (r *rounds[T]) run() {
	for {
		r.mu.Lock()
		current := r.next
		r.next, r.running = nil, current != nil
		r.mu.Unlock()
		if current == nil {
			return
		}
		current.answer, current.err = r.ask()
		close(current.done)
	}
}

func (r *round[T]) wait(ctx context.Context) (answer T, err error) {
	select {
	case <-r.done:
		return r.answer, r.err
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}
