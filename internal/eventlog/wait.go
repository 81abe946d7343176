package eventlog

import (
	"context"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog/poll"
)

// pollInterval is how often the file is checked for other processes' appends.
const pollInterval = 20 * time.Millisecond

// appendPoller makes that check for every store of the process.
var appendPoller = poll.New(pollInterval)

// A watch is the newest position that this process knows of.
type watch struct {
	wanted chan struct{} // wakes the poller

	mu      sync.Mutex // guards the rest
	head    dcb.Position
	roseAt  time.Time     // when head last rose
	moved   chan struct{} // closed when head rises; nil if nobody asked for it
	waiters int           // calls of Wait that are blocked
}

// Head implements [dcb.Store].
func (l *Log) Head(ctx context.Context) (dcb.Position, error) {
	head, err := WithReader(ctx, l, (*Conn).head)
	l.watch.advance(head)
	return head, err
}

func (c *Conn) head() (dcb.Position, error) {
	head, _, err := c.Integer("SELECT max(position) FROM events")
	return dcb.Position(head), err
}

// Wait implements [dcb.Store].
func (l *Log) Wait(ctx context.Context, after dcb.Position) (dcb.Position, error) {
	if after >= 0 && l.watch.justReached(after+1) {
		return after + 1, l.Admit(ctx)
	}
	if head, err := l.Head(ctx); err != nil || head > after {
		return head, err
	}
	l.watch.addWaiters(1)
	defer l.watch.addWaiters(-1)
	signal(l.watch.wanted)
	for {
		head, moved := l.watch.current()
		if head > after {
			return head, nil
		}
		select {
		case <-moved:
		case <-l.closing:
			return 0, dcb.ErrClosed
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// pollLoop checks the file once for all waiters, and only while there are any.
func (l *Log) pollLoop() {
	poller := appendPoller.OnThisClock()
	for {
		select {
		case <-l.closing:
			return
		case <-l.watch.wanted:
			l.pollWhileAwaited(poller)
		}
	}
}

func (l *Log) pollWhileAwaited(poller *poll.Poller) {
	probe := openWALProbe(l.path + "-wal")
	defer probe.close()
	ctx := context.Background()
	for l.watch.hasWaiters() {
		due := poller.Await(ctx, l.closing, probe.worthQuerying)
		if !due {
			return
		}
		_, _ = l.Head(ctx) // after a failure, a later poll tries again
	}
}

// justReached reports that the head rose to a position less than a poll ago, so
// that asking the file again would be sooner than Wait promises.
func (w *watch) justReached(position dcb.Position) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.head == position && time.Since(w.roseAt) < pollInterval
}

func (w *watch) advance(head dcb.Position) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if head <= w.head {
		return
	}
	w.head, w.roseAt = head, time.Now()
	if w.moved != nil {
		close(w.moved)
		w.moved = nil
	}
}

func (w *watch) current() (dcb.Position, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.moved == nil {
		w.moved = make(chan struct{})
	}
	return w.head, w.moved
}

func (w *watch) addWaiters(change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiters += change
}

func (w *watch) hasWaiters() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waiters > 0
}
