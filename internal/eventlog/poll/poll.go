// Package poll makes many periodic checks on one goroutine. Waking a goroutine
// costs more than a cheap check does, so a timer for each store or lease would
// keep an idle process busy.
package poll

import (
	"context"
	"sync"
	"time"
)

// A Poller runs the checks of all its waiters at one interval. Its goroutine
// exists only while somebody waits.
type Poller struct {
	interval time.Duration

	mu      sync.Mutex
	waiting map[chan struct{}]func() bool // each channel is closed when its check passes
	stop    chan struct{}                 // ends the goroutine; nil while there is none
}

// New returns a poller for the whole process to share, by way of [Poller.OnThisClock].
func New(interval time.Duration) *Poller {
	return &Poller{interval: interval, waiting: map[chan struct{}]func() bool{}}
}

var processStart = time.Now()

// OnThisClock returns p, except in a testing/synctest bubble. A bubble can share
// neither timers nor channels with the rest of the process, so there it returns
// a new poller. A bubble's clock starts in 2000 and has no monotonic reading.
func (p *Poller) OnThisClock() *Poller {
	if now := time.Now(); now.Before(processStart) || now == now.Round(0) { //nolint:staticcheck // Equal ignores the monotonic reading
		return New(p.interval)
	}
	return p
}

// Await calls check once an interval, and returns true when it passes, or false
// when ctx ends or closing is closed. No call of check outlasts Await. It holds
// up all other checks, so it must be quick.
func (p *Poller) Await(ctx context.Context, closing <-chan struct{}, check func() bool) bool {
	passed := p.add(check)
	defer p.remove(passed)
	select {
	case <-passed:
		return true
	case <-closing:
	case <-ctx.Done():
	}
	return false
}

func (p *Poller) add(check func() bool) chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	passed := make(chan struct{})
	p.waiting[passed] = check
	if p.stop == nil {
		p.stop = make(chan struct{})
		go p.run(p.stop)
	}
	return passed
}

func (p *Poller) remove(passed chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waiting, passed)
	if len(p.waiting) == 0 && p.stop != nil {
		close(p.stop)
		p.stop = nil
	}
}

func (p *Poller) run(stop <-chan struct{}) {
	ticker := time.NewTicker(p.interval)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
			p.checkAll()
		}
	}
}

func (p *Poller) checkAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for passed, check := range p.waiting {
		if check() {
			close(passed)
			delete(p.waiting, passed)
		}
	}
}
