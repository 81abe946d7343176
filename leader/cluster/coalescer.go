package cluster

import (
	"context"
	"sync"

	"github.com/duly-go/duly/dcb"
)

// A coalescer shares one call among concurrent callers. Unlike with singleflight,
// each gets the answer of a call that began after it asked, so none is stale.
type coalescer[T any] struct {
	tasks *taskGroup
	call  func() (T, error)

	mu      sync.Mutex     // guards the rest
	next    *sharedCall[T] // has callers, but has not begun
	running bool           // a goroutine is making the calls
}

type sharedCall[T any] struct {
	done   chan struct{} // closed once the rest is set
	answer T
	err    error
}

func (c *coalescer[T]) join() *sharedCall[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = &sharedCall[T]{done: make(chan struct{})}
	}
	joined := c.next
	if !c.running {
		c.running = c.tasks.spawn(c.run)
	}
	if !c.running {
		c.next, joined.err = nil, dcb.ErrClosed
		close(joined.done)
	}
	return joined
}

func (c *coalescer[T]) run() {
	for {
		c.mu.Lock()
		current := c.next
		c.next, c.running = nil, current != nil
		c.mu.Unlock()
		if current == nil {
			return
		}
		current.answer, current.err = c.call()
		close(current.done)
	}
}

func (c *sharedCall[T]) wait(ctx context.Context) (answer T, err error) {
	select {
	case <-c.done:
		return c.answer, c.err
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}
