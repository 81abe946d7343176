package processor

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// unwindGrace is how long a cancelled handler has to return before it is named.
	unwindGrace = 25 * time.Millisecond
	// insidePatience is how long a stop waits for what may be its own caller.
	insidePatience = time.Second
	// namedItems bounds the items that a stop names for each processor.
	namedItems = 10
)

var errOverdue = errors.New("it ignores its cancellation")

// Stop lets running items finish until ctx ends, then cancels them and names
// those that do not return. Called from a handler, it leaves the rest of the
// stop to the background.
func (r *Runtime) Stop(ctx context.Context) error {
	if !insideGuard() {
		return r.stop(ctx)
	}
	stopped := make(chan error, 1)
	go func() {
		// A handler's context ends with the handler, but its deadline is meant.
		detached := context.WithoutCancel(ctx)
		if deadline, ok := ctx.Deadline(); ok {
			var cancel context.CancelFunc
			detached, cancel = context.WithDeadline(detached, deadline)
			defer cancel()
		}
		stopped <- r.stop(detached)
	}()
	select {
	case err := <-stopped:
		return err
	case <-time.After(insidePatience):
		return nil
	}
}

func (r *Runtime) stop(ctx context.Context) error {
	r.mu.Lock()
	r.beginStop()
	started := r.started
	r.mu.Unlock()
	defer r.drainListeners(ctx)
	defer r.dropWork()
	if !started {
		for _, w := range r.workers {
			w.Resign()
		}
		return nil
	}
	select {
	case <-r.finished:
		return r.stillRunning(errOverdue)
	case <-ctx.Done():
	}
	r.dropWork()
	select {
	case <-r.finished:
	case <-time.After(unwindGrace):
	}
	return r.stillRunning(ctx.Err())
}

func (r *Runtime) stillRunning(cause error) error {
	var running []error
	for _, w := range r.workers {
		var items []string
		if w.Running != nil {
			items = w.Running()
		}
		for _, item := range items[:min(len(items), namedItems)] {
			running = append(running, fmt.Errorf("%s %q is still running item %q: %w", w.Kind, w.Name, item, cause))
		}
		if more := len(items) - namedItems; more > 0 {
			running = append(running, fmt.Errorf("%s %q is still running %d more items: %w", w.Kind, w.Name, more, cause))
		}
		if len(items) == 0 && w.active.Load() {
			running = append(running, fmt.Errorf("%s %q is still running: %w", w.Kind, w.Name, cause))
		}
	}
	return errors.Join(running...)
}
