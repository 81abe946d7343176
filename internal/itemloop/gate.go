package itemloop

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrSilenced keeps a call from beginning while a RetryAfter lasts. It is no failure.
var ErrSilenced = errors.New("another call was told to wait")

// A gate is the last check before an outside call. The core has spaced the calls
// already, but a commit or the scheduler may have bunched them up again since.
type gate struct {
	// mu guards all the rest.
	mu    sync.Mutex
	rate  limiter
	quiet time.Time
}

func (g *gate) quietUntil() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.quiet
}

func (g *gate) silence(until time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.quiet = later(g.quiet, until)
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.quiet = time.Time{}
}

// pass returns when a call may begin, by the real clock.
func (g *gate) pass(ctx context.Context) error {
	for {
		wait, err := g.try()
		if wait <= 0 {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (g *gate) try() (time.Duration, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if g.quiet.After(now) {
		return 0, ErrSilenced
	}
	if open := g.rate.openAt(); open.After(now) {
		return open.Sub(now), nil
	}
	g.rate.start(now, true)
	return 0, nil
}
