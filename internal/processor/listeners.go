package processor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/duly-go/duly/ops"
)

const (
	listenerBacklog = 4096
	// listenerPatience is how long a stop waits for a listener to catch up.
	listenerPatience = time.Second
)

// A listener delivers events to user code from a goroutine that exists only
// while events are waiting.
type listener struct {
	wants   func(ops.Event) bool
	deliver ops.Listener

	mu      sync.Mutex
	waiting []ops.Event
	// idle is nil while there is no goroutine, and closed when that ends.
	idle chan struct{}
}

// newListeners counts the log as a listener, since a handler may be slow too.
func newListeners(logger *slog.Logger, users []ops.Listener) []*listener {
	listeners := []*listener{{
		wants:   func(event ops.Event) bool { return logger.Enabled(context.Background(), levelOf(event)) },
		deliver: func(event ops.Event) { logEvent(logger, event) },
	}}
	for _, user := range users {
		listeners = append(listeners, &listener{deliver: func(event ops.Event) {
			if err := Guard(func() error { user(event); return nil }); err != nil {
				logger.Error("duly: a listener panicked", errorAttrs(err)...)
			}
		}})
	}
	return listeners
}

func (r *Runtime) emit(event ops.Event) {
	if r.Observe != nil {
		r.Observe(event)
	}
	for _, l := range r.listeners {
		if l.wants == nil || l.wants(event) {
			l.add(event)
		}
	}
}

func (l *listener) add(event ops.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) < listenerBacklog {
		l.waiting = append(l.waiting, event)
	}
	if l.idle == nil {
		l.idle = make(chan struct{})
		go l.drain()
	}
}

func (l *listener) drain() {
	for event := l.next(); event != nil; event = l.next() {
		_ = Guard(func() error { l.deliver(event); return nil }) // a log that panics has nowhere to say so
	}
}

func (l *listener) next() ops.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		close(l.idle)
		l.waiting, l.idle = nil, nil
		return nil
	}
	event := l.waiting[0]
	l.waiting = l.waiting[1:]
	return event
}

func (r *Runtime) drainListeners(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, listenerPatience)
	defer cancel()
	for _, l := range r.listeners {
		l.mu.Lock()
		idle := l.idle
		l.mu.Unlock()
		if idle != nil {
			select {
			case <-idle:
			case <-ctx.Done():
			}
		}
	}
}
