package dcb

import (
	"errors"
	"fmt"
)

// The ways a command or an append fails, told apart with [errors.Is].
var (
	// ErrRejected matches every [Rejection]: the command said no.
	ErrRejected = errors.New("rejected")
	// ErrConflict says that an event the decision depends on was stored meanwhile.
	ErrConflict = errors.New("conflict with a concurrent append")
	// ErrOutcomeUnknown says that the write may or may not be stored. Repeat it
	// under the same key to find out.
	ErrOutcomeUnknown = errors.New("the write may or may not be stored")
	// ErrUnavailable says that nothing was stored and a later try may work.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrInvalid says that the request is malformed or past a limit.
	ErrInvalid = errors.New("invalid request")
	// ErrFenced says that the write's lease has since been acquired again.
	ErrFenced = errors.New("the lease has passed to another holder")
	// ErrBookmarkMoved says that a bookmark was not where its move expected it.
	ErrBookmarkMoved = errors.New("the bookmark has moved")
	// ErrClosed says that the store was closed.
	ErrClosed = errors.New("the store is closed")
)

// A Rejection is a command's refusal by a rule of the domain. Its text is the
// reason alone, fit to show to whoever asked.
type Rejection struct {
	reason error
}

// Reject returns a [Rejection]. It formats like [fmt.Errorf], so %w lets
// callers tell one reason from another.
func Reject(format string, args ...any) error {
	return &Rejection{reason: fmt.Errorf(format, args...)}
}

// Error returns the reason.
func (r *Rejection) Error() string { return r.reason.Error() }

// Unwrap returns [ErrRejected] and the reason.
func (r *Rejection) Unwrap() []error { return []error{ErrRejected, r.reason} }

// A DecodeError names a stored event that this build cannot read.
type DecodeError struct {
	Event Envelope
	Err   error
}

// Error names the event and the cause.
func (e *DecodeError) Error() string {
	return fmt.Sprintf("cannot decode event %s (%q version %d, position %d): %v",
		e.Event.ID, e.Event.Type, e.Event.Version, e.Event.Position, e.Err)
}

// Unwrap returns the cause.
func (e *DecodeError) Unwrap() error { return e.Err }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}
