package processor

import "errors"

// ErrStopping ends a wait for a worker that has stopped with its app. A step
// that returns it has not failed.
var ErrStopping = errors.New("the app is stopping")

// A Phase says who steps a runtime's workers, for code that waits for one.
type Phase int

const (
	// Unstarted is a runtime whose workers nobody has stepped yet.
	Unstarted Phase = iota
	// Stepped is one whose workers run only through [Worker.Step].
	Stepped
	// Started is one whose workers have goroutines.
	Started
	// Stopping is one whose workers take no further step.
	Stopping
)

// Phase returns the runtime's present phase.
func (r *Runtime) Phase() Phase {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.stopping.Err() != nil:
		return Stopping
	case r.started:
		return Started
	case r.stepped.Load():
		return Stepped
	}
	return Unstarted
}
