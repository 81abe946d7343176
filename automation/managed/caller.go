package managed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
)

// maxCallsPerAttempt keeps an item that kills its process from doing so for ever.
const maxCallsPerAttempt = 3

// A reply is how a call of Translate ended.
type reply[A any] struct {
	answer A
	err    error
	// revision is the item's when the call was made.
	revision int
}

// A caller is a translation at work in one app.
type caller[V, A any] struct {
	Translation[V, A]
	unsaved unsavedReplies[reply[A]]
}

func (c *caller[V, A]) act(ctx context.Context, t *task[V]) error {
	e := &t.entry
	if e.Answer != nil {
		return c.redeliver(ctx, t)
	}
	got, kept := c.unsaved.take(e.revision())
	if !kept {
		var err error
		if got, err = c.call(ctx, t); err != nil {
			return err
		}
	}
	var err error
	if got.err != nil {
		err = t.fail(ctx, *e.progress, got.err)
	} else {
		err = c.deliver(ctx, t, *e.progress, got.answer)
	}
	if e.Revision == got.revision && !errors.Is(err, errOvertaken) {
		c.unsaved.put(e.revision(), got)
	}
	return err
}

// call records that the call begins, and makes it. An item that is processing
// already had its call cut short by a crash, a shutdown or a lost lease. That call
// may have worked, so it is made again within the same attempt.
func (c *caller[V, A]) call(ctx context.Context, t *task[V]) (reply[A], error) {
	attempt := *t.entry.progress
	if t.entry.status != Processing {
		attempt = t.nextAttempt()
	}
	attempt.Calls++
	if attempt.Calls > maxCallsPerAttempt {
		err := fmt.Errorf("the call to %s was cut short %d times, and may have taken effect", c.System, maxCallsPerAttempt)
		return reply[A]{err: err, revision: t.entry.Revision}, nil
	}
	if err := t.record(ctx, itemAttempted, attempt, nil); err != nil {
		return reply[A]{}, err
	}
	got := reply[A]{revision: t.entry.Revision}
	got.err = t.call.Begin(ctx)
	// The commit and the rate may have taken a while.
	if got.err == nil && t.call.Interrupted() && t.list.cancelReason(ctx, t.entry.ref) != "" {
		got.err = errNotBegun
	}
	if got.err == nil {
		got.err = t.within(ctx, func(ctx context.Context) (err error) {
			got.answer, err = c.Translate(ctx, t.item(attempt.Attempts))
			return err
		})
	}
	if got.err != nil && ctx.Err() != nil {
		return got, outage{got.err}
	}
	return got, nil
}

// redeliver tries the command of an answer that the log has kept.
func (c *caller[V, A]) redeliver(ctx context.Context, t *task[V]) error {
	attempt := *t.entry.progress
	if t.entry.status != Processing {
		attempt = t.nextAttempt()
	}
	var answer A
	if err := processor.Guard(func() error { return json.Unmarshal(attempt.Answer, &answer) }); err != nil {
		return t.fail(ctx, attempt, fmt.Errorf("the kept answer no longer fits a %T: %w", answer, err))
	}
	return c.deliver(ctx, t, attempt, answer)
}

// deliver completes the item together with its answer's command, or else keeps the answer.
func (c *caller[V, A]) deliver(ctx context.Context, t *task[V], attempt progress, answer A) error {
	attempt.Calls = 0
	cause := c.complete(ctx, t, attempt, answer)
	if cause == nil || isOutage(cause) || errors.Is(cause, errOvertaken) {
		return cause
	}
	cause = fmt.Errorf("%s has answered, but its command did not go through: %w", c.System, cause)
	conflict, kept := errors.Is(cause, dcb.ErrConflict), attempt.Answer != nil
	var unfit error
	if !kept {
		attempt.Answer, unfit = encodeAnswer(answer)
	}
	kind := itemAbandoned
	switch {
	case conflict && (kept || unfit != nil):
		return cause
	case conflict:
		kind = itemAnswered
	case unfit != nil:
		cause = fmt.Errorf("%w; a retry will call it again, since %w", cause, unfit)
		attempt.LastError = clip(cause)
	case errors.Is(cause, dcb.ErrRejected):
		attempt.LastError = clip(cause)
	default:
		return t.fail(ctx, attempt, cause)
	}
	if err := t.record(ctx, kind, attempt, nil); err != nil {
		return err
	}
	return cause
}

func (c *caller[V, A]) complete(ctx context.Context, t *task[V], attempt progress, answer A) error {
	var cmd dcb.Command
	if c.OnAnswer != nil {
		if err := processor.Guard(func() error { cmd = c.OnAnswer(t.item(attempt.Attempts), answer); return nil }); err != nil {
			return err
		}
	}
	attempt.CompletedAt, attempt.Answer = t.now(), nil
	return t.record(ctx, itemCompleted, attempt, cmd)
}
