package managed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/internal/processor"
)

// A task is one call of the loop for one item. Its entry follows the outcomes that it stores.
type task[V any] struct {
	*runner[V]
	call  *itemloop.Call
	entry entry[V]
}

func (t *task[V]) now() time.Time { return t.call.Now().UTC() }

func (t *task[V]) item(attempt int) Item[V] {
	item := t.list.itemOf(&t.entry)
	item.Attempt, item.Now = attempt, t.now()
	return item
}

// within runs user code under the list's timeout, and returns its panic as an error.
func (t *task[V]) within(ctx context.Context, run func(context.Context) error) error {
	ctx, done := t.call.Limit(ctx, t.plan.timeout)
	defer done()
	err := processor.Guard(func() error { return run(ctx) })
	t.call.Ended(err)
	return err
}

// nextAttempt returns the progress of an attempt that begins now.
func (t *task[V]) nextAttempt() progress {
	next := *t.entry.progress
	next.Attempts++
	next.KeyEvent = t.entry.keyEvent()
	next.Calls, next.ProcessedAt, next.DueAt, next.Postponed = 0, t.now(), time.Time{}, false
	return next
}

func (t *task[V]) exhausted() bool {
	return t.entry.status == Failed && (t.entry.Permanent || t.entry.Attempts >= t.entry.maxAttempts)
}

func recording(o outcome) ownCommand { return ownCommand{name: "RecordOutcome", event: o} }

// record stores an outcome, in one transaction with the user's command if there is one.
func (t *task[V]) record(ctx context.Context, kind string, next progress, user dcb.Command) error {
	// All of it runs on the guard's goroutine, which keeps the stack of a waiting call small.
	return classify(ctx, processor.Guard(func() error {
		o := t.list.outcomeOf(kind, &t.entry, next)
		own := recording(o)
		// Anything else that closes an item is an outcome, and takes this one's key.
		if user != nil && t.plan.resolve != nil {
			own.check = t.stillOpen
		}
		result, err := t.call.ExecuteNew(ctx, command.Compound{User: user, System: own}, o.key())
		switch {
		case err != nil:
			return err
		case result.Duplicate:
			return errOvertaken
		}
		t.entry.progress, t.entry.status = new(o.progress), o.status()
		return nil
	}))
}

func (t *task[V]) cancel(ctx context.Context, last progress, reason string) error {
	return t.record(ctx, itemAbandoned, cancelled(last, reason), nil)
}

// stillOpen keeps a command from being decided on a log that has resolved its item.
func (t *task[V]) stillOpen(ctx context.Context) error {
	b, _, err := t.list.current(ctx)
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
	if reason := t.list.cancelReason(ctx, t.entry.ref); reason != "" && attempt.Answer == nil {
		if errors.Is(cause, errNotBegun) {
			attempt.Calls--
		} else {
			attempt.Calls, reason = 0, reason+"; its last call ended with: "+clip(cause)
		}
		return t.cancel(ctx, attempt, reason)
	}
	if later, ok := errors.AsType[notBefore](cause); ok && !isPermanent(cause) {
		if now := t.now(); !later.time.After(now) {
			later.time = now.Add(time.Second)
		}
		return t.postpone(ctx, attempt, later.time.UTC())
	}
	if toldToWait(cause) {
		return cmp.Or(t.postpone(ctx, attempt, time.Time{}), cause)
	}
	attempt.Calls, attempt.LastError, attempt.DueAt = 0, clip(cause), time.Time{}
	attempt.Permanent = isPermanent(cause)
	if !attempt.Permanent && attempt.Attempts < t.entry.maxAttempts {
		wait, err := itemloop.Delay(t.plan.backoff, attempt.Attempts, cause)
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

// postpone takes an attempt back.
func (t *task[V]) postpone(ctx context.Context, attempt progress, until time.Time) error {
	attempt.Attempts--
	attempt.Calls, attempt.DueAt, attempt.Postponed = 0, until, true
	return t.record(ctx, itemFailed, attempt, nil)
}

// abandon gives up on an exhausted item. If the command of OnExhausted fails, the
// item stays failed and this is tried again, since the domain waits to be told.
// A rejection says that it does not.
func (t *task[V]) abandon(ctx context.Context) error {
	last := *t.entry.progress
	last.DueAt = time.Time{}
	var notice dcb.Command
	// After an answer, the domain must not hear that the call has failed.
	if t.plan.onExhausted != nil && last.Answer == nil {
		err := processor.Guard(func() error {
			notice = t.plan.onExhausted(t.item(last.Attempts), last.LastError)
			return nil
		})
		if err != nil {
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
