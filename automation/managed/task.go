package managed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/processor"
)

// errOvertaken ends a task whose item has moved on without it.
var errOvertaken = errors.New("the item has moved on")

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

// A task is one turn of one item. Its entry follows the outcomes that it stores.
type task[V any] struct {
	*runner[V]
	writer *automation.Writer
	// board is the one that the entry was taken from.
	board *board[V]
	entry entry[V]
}

func (t *task[V]) now() time.Time { return t.writer.Now().UTC() }

func (t *task[V]) item(attempt int) Item[V] {
	e := &t.entry
	return Item[V]{
		ID: e.id, Value: e.value, Key: idempotency.NewKey(t.ledger.name, e.ref).At(string(e.keyEvent())),
		Attempt: attempt, MaxAttempts: e.maxAttempts, AddedAt: e.origin.Time, Now: t.now(), Context: t.ledger.context,
	}
}

// nextAttempt returns the progress of an attempt that begins now.
func (t *task[V]) nextAttempt() progress {
	next := t.entry.progress
	next.Attempts++
	next.KeyEvent = t.entry.keyEvent()
	next.Calls, next.ProcessedAt, next.DueAt = 0, t.now(), time.Time{}
	return next
}

func (t *task[V]) exhausted() bool {
	return t.entry.status == Failed && t.entry.Attempts >= t.entry.maxAttempts
}

func recording(o outcome) ownCommand { return ownCommand{name: "RecordOutcome", event: o} }

// record stores an outcome, in one transaction with the user's command if there is one.
func (t *task[V]) record(ctx context.Context, kind string, next progress, user dcb.Command) error {
	o := t.ledger.outcomeOf(kind, &t.entry, next)
	own := recording(o)
	if user != nil {
		own.check = t.stillOpen
	}
	var result dcb.Result
	err := processor.Guard(func() (err error) {
		result, err = t.writer.Execute(ctx, command.Compound{User: user, System: own}, o.key())
		return err
	})
	switch {
	case err != nil:
		return classify(ctx, err)
	case result.Duplicate:
		return errOvertaken
	}
	t.entry.progress, t.entry.status = o.progress, statusAfter(kind)
	return nil
}

// stillOpen keeps a command from being decided on a log that has resolved its item.
func (t *task[V]) stillOpen(ctx context.Context) error {
	b, _, err := t.ledger.current(ctx)
	switch {
	case err != nil:
		return outage{err}
	case b.open(t.entry.ref) == nil:
		return errOvertaken
	}
	return nil
}

// fail records that an attempt has failed, and abandons the item after its last.
// It returns the cause, for the status and the listeners.
func (t *task[V]) fail(ctx context.Context, attempt progress, cause error) error {
	attempt.Calls, attempt.LastError, attempt.DueAt = 0, clip(cause), time.Time{}
	if attempt.Attempts < t.entry.maxAttempts {
		wait, err := t.plan.delay(attempt.Attempts, cause)
		if err != nil {
			attempt.LastError += "; the default wait applies, since Backoff failed: " + clip(err)
		}
		attempt.DueAt = t.now().Add(wait)
	}
	err := t.record(ctx, itemFailed, attempt, nil)
	if err == nil && t.exhausted() {
		err = t.abandon(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s; then: %w", clip(cause), err)
	}
	return cause
}

// abandon gives up on an exhausted item. If the command of OnExhausted fails, the
// item stays failed and this is tried again, since the domain waits to be told.
// A rejection says that it does not.
func (t *task[V]) abandon(ctx context.Context) error {
	last := t.entry.progress
	last.DueAt = time.Time{}
	var notice dcb.Command
	// After an answer, the domain must not hear that the call has failed.
	if t.plan.onExhausted != nil && last.Answer == nil {
		if err := processor.Guard(func() error { notice = t.plan.onExhausted(t.item(last.Attempts), last.LastError); return nil }); err != nil {
			return fmt.Errorf("OnExhausted: %w", err)
		}
	}
	err := t.record(ctx, itemAbandoned, last, notice)
	if errors.Is(err, dcb.ErrRejected) {
		last.LastError += "; the command of OnExhausted was rejected: " + clip(err)
		return t.record(ctx, itemAbandoned, last, nil)
	}
	if err != nil && notice != nil {
		return fmt.Errorf("the command of OnExhausted: %w", err)
	}
	return err
}

// clip keeps an error's text to what a row should carry.
func clip(err error) string { return fmt.Sprintf("%.1000v", err) }
