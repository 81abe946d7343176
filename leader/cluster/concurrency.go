package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
)

// A signal wakes everyone who waits for a change. Take next before looking at
// the state, and no change is missed.
type signal struct {
	mu      sync.Mutex
	changed chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *signal) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// until blocks until ready is true, asking again at every change.
func (s *signal) until(ctx context.Context, ready func() bool) error {
	for {
		changed := s.next()
		if ready() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func isClosed(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}

// sleep waits for wake, which may be nil, but no longer than limit. It returns
// false if ctx has ended.
func sleep(ctx context.Context, wake <-chan struct{}, limit time.Duration) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-wake:
	case <-timer.C:
	}
	return ctx.Err() == nil
}

// A taskGroup is goroutines that stop together.
type taskGroup struct {
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex // keeps add from coming between cancel and Wait
	running sync.WaitGroup
}

func newTaskGroup() *taskGroup {
	g := &taskGroup{}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g
}

// add makes stop wait for a call of running.Done. It returns false after stop.
func (g *taskGroup) add() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running.Add(1)
	return true
}

// spawn returns false, and runs nothing, after stop.
func (g *taskGroup) spawn(work func()) bool {
	added := g.add()
	if !added {
		return false
	}
	go func() {
		defer g.running.Done()
		work()
	}()
	return true
}

// await waits for work that ignores contexts, as raft's futures do, until ctx ends.
func (g *taskGroup) await(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	started := g.spawn(func() { done <- work() })
	if !started {
		return dcb.ErrClosed
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *taskGroup) stop() {
	g.mu.Lock()
	g.cancel()
	g.mu.Unlock()
	g.running.Wait()
}
