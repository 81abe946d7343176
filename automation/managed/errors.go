package managed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/itemloop"
)

// NotBefore returns the error for an item that is not ready. The item is pending
// again and comes back at that time, or in a second if that has passed. This is
// stored as an event and costs no attempt. Its lane waits for it, and no other.
// Like [Permanent], it is an ordinary error outside a managed list.
func NotBefore(t time.Time) error {
	if year := t.UTC().Year(); year > 9999 {
		return fmt.Errorf("NotBefore was given the year %d, which cannot be stored: check the unit of the time", year)
	}
	return notBefore{t}
}

type notBefore struct{ time time.Time }

func (n notBefore) Error() string { return "not before " + n.time.Format(time.RFC3339) }

// Permanent marks an error that no further attempt can cure. The item goes
// straight to OnExhausted. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

func isPermanent(err error) bool {
	_, is := errors.AsType[permanent](err)
	return is
}

// toldToWait reports an error that holds up the whole list, and is not the item's.
func toldToWait(err error) bool {
	_, told := errors.AsType[*itemloop.RetryAfter](err)
	return told && !isPermanent(err) || errors.Is(err, itemloop.ErrSilenced)
}

// errOvertaken ends a task whose item has moved on without it.
var errOvertaken = errors.New("the item has moved on")

// errNotBegun stands for the call of an item that was cancelled just before it.
var errNotBegun = errors.New("it was not begun")

// An outage is a fault of the store or the instance, and not of an item.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// An askedOutage is one that Process met. It may be that of another app's store,
// which the other items do not need.
type askedOutage struct{ error }

func (o askedOutage) Unwrap() error { return o.error }

func isOutage(err error) bool {
	_, is := errors.AsType[outage](err)
	return is
}

// blameless reports an error that must not cost the item an attempt.
func blameless(err error) bool {
	return isOutage(err) || errors.Is(err, dcb.ErrConflict) || errors.Is(err, errOvertaken)
}

// classify marks the errors that are outages.
func classify(ctx context.Context, err error) error {
	ofStore := []error{dcb.ErrUnavailable, dcb.ErrOutcomeUnknown, dcb.ErrFenced, dcb.ErrClosed}
	if err != nil && (ctx.Err() != nil || slices.ContainsFunc(ofStore, func(kind error) bool { return errors.Is(err, kind) })) {
		return outage{err}
	}
	return err
}
