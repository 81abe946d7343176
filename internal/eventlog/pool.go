package eventlog

import (
	"context"
	"errors"
	"net/url"
	"runtime"
	"sync"

	"github.com/duly-go/duly/dcb"
)

// A readerPool opens read-only connections as they are needed.
type readerPool struct {
	path  string
	slots chan struct{} // holds one value for each connection in use

	mu   sync.Mutex // guards idle
	idle []*Conn    // a stack, so that the warmest is used next
}

func readerCount() int { return min(max(4, runtime.GOMAXPROCS(0)), 16) }

// WithReader calls read with a connection of its own. If ctx ends first, read
// is left to finish by itself, so it must not use the caller's memory.
func WithReader[T any](ctx context.Context, l *Log, read func(*Conn) (T, error)) (T, error) {
	var none T
	if err := l.takeSlot(ctx); err != nil {
		return none, err
	}
	if ctx.Done() == nil {
		return useSlot(&l.readers, read)
	}
	type answer struct {
		value T
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		value, err := useSlot(&l.readers, read)
		answered <- answer{value, err}
	}()
	select {
	case a := <-answered:
		return a.value, a.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (l *Log) takeSlot(ctx context.Context) error {
	if err := l.Admit(ctx); err != nil {
		return err
	}
	select {
	case l.readers.slots <- struct{}{}:
		return nil
	case <-l.closing:
		return dcb.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func useSlot[T any](p *readerPool, read func(*Conn) (T, error)) (value T, err error) {
	defer func() { <-p.slots }()
	c, err := p.get()
	if err != nil {
		return value, Explain(err)
	}
	defer p.put(c)
	result, err := read(c)
	if err != nil {
		return value, Explain(err)
	}
	return result, nil
}

func (p *readerPool) get() (*Conn, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		c := p.idle[last]
		p.idle = p.idle[:last]
		return c, nil
	}
	p.mu.Unlock()
	return Connect(p.path, url.Values{"mode": {"ro"}})
}

func (p *readerPool) put(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
}

// close waits for the reads under way, and keeps all slots for good.
func (p *readerPool) close() error {
	for range cap(p.slots) {
		p.slots <- struct{}{}
	}
	var errs []error
	for _, c := range p.idle {
		errs = append(errs, c.Close())
	}
	p.idle = nil
	return errors.Join(errs...)
}
