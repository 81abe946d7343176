package managed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/ops"
)

// instructionIn returns the zero instruction for any other record, and for one
// that cannot be read, which stops the processor by itself.
func instructionIn(record dcb.Record) ops.Instruction {
	if record.Type != (ops.Instruction{}).EventType() {
		return ops.Instruction{}
	}
	event, _ := dcb.Decode[ops.Instruction](record)
	return event.Data
}

// accept refuses an instruction that would do nothing, or harm.
func (r *runner[V]) accept(ctx context.Context, order ops.Instruction) error {
	l := r.list
	switch order.Action {
	case ops.Retry:
		return l.acceptRetry(ctx, order.Item)
	case ops.Cancel:
		return r.acceptCancel(ctx, order)
	case ops.Skip:
		// Without one of its own outcomes, the list would repeat what is done.
		_, _, stall := l.current(ctx)
		if unread, ok := errors.AsType[*dcb.DecodeError](stall); ok && unread.Event.ID == order.Event && l.owns(unread.Event) {
			return dcb.Reject("event %s records what %q has done, so it cannot be skipped: "+
				"deploy the build that wrote it", order.Event, l.name)
		}
	}
	return nil
}

func (l *projectedList[V]) acceptRetry(ctx context.Context, id string) error {
	switch e, err := l.lookUp(ctx, id); {
	case err != nil:
		return err
	case e == nil:
		return dcb.Reject("%q has no item %.80q", l.name, id)
	case e.status != Abandoned:
		return dcb.Reject("item %.80q of %q is %s: only an abandoned one can be retried", id, l.name, e.status)
	case e.unmapped:
		return dcb.Reject("this build of %q does not collect item %.80q from event %s: "+
			"restore that mapping first", l.name, id, e.origin.Event)
	}
	return nil
}

// acceptCancel closes the item at once unless it may be in a call, so that this
// holds on a stopped list too, and for a build that knows no such instruction.
func (r *runner[V]) acceptCancel(ctx context.Context, order ops.Instruction) error {
	l := r.list
	e, err := l.lookUp(ctx, order.Item)
	switch {
	case err != nil:
		return err
	case e == nil:
		return dcb.Reject("%q has no item %.80q", l.name, order.Item)
	case e.status == Completed || e.status == Abandoned:
		return dcb.Reject("item %.80q of %q is %s: only an open one can be cancelled", order.Item, l.name, e.shownStatus())
	case e.Answer != nil:
		return dcb.Reject("%s has answered for item %.80q of %q, so it is too late to cancel", r.plan.system, order.Item, l.name)
	}
	if running, err := r.mayBeInCall(ctx, e); err != nil || running {
		return err
	}
	// If an attempt has just begun, its outcome has taken this one's key.
	o := l.cancellation(e, cancelledBy(order))
	_, err = l.runtime.Execute(ctx, command.Compound{System: recording(o)}, l.callFor(e, o))
	return err
}

// mayBeInCall errs on the side of the call, since another instance's report may be late.
func (r *runner[V]) mayBeInCall(ctx context.Context, e *entry[V]) (bool, error) {
	if r.plan.callsOutside() && e.status != Processing {
		return false, nil // an event marks each call of Translate, though none of Process
	}
	status, err := r.list.runtime.Status(ctx, r.list.name)
	switch {
	case err != nil || status.Holder == "":
		return false, err
	case status.Leader:
		return status.CallsInFlight > 0 || r.plan.unsaved.has(e.revision()), nil
	}
	return true, nil
}

func cancelledBy(order ops.Instruction) string {
	return fmt.Sprintf("cancelled by %.200s: %.800s", order.By, order.Reason)
}

// cancelled returns the progress that an item is abandoned with when it is
// cancelled. To a build that knows no cancel, it is just abandoned.
func cancelled(last progress, reason string) progress {
	if last.Calls > 0 {
		reason += "; its last call was cut short, and may have taken effect"
	}
	last.Cancelled, last.LastError, last.Calls, last.DueAt = true, reason, 0, time.Time{}
	return last
}

func (l *projectedList[V]) cancellation(e *entry[V], reason string) outcome {
	return l.outcomeOf(itemAbandoned, e, cancelled(*e.progress, reason))
}

// obey applies an instruction to the state.
func (f *listFold[V]) obey(b *listState[V], order ops.Instruction, position dcb.Position) {
	switch order.Action {
	case ops.Retry:
		f.retry(b, refOf(order.Item), position)
	case ops.RetryAll:
		var matching []*entry[V]
		for ref, e := range f.closed {
			if f.isAbandoned(b, ref) && strings.Contains(e.LastError, order.Matching) {
				matching = append(matching, e)
			}
		}
		slices.SortFunc(matching, func(a, b *entry[V]) int {
			return cmp.Or(cmp.Compare(a.origin.Position, b.origin.Position), cmp.Compare(a.position, b.position))
		})
		for _, e := range matching {
			f.retry(b, e.ref, position)
		}
	case ops.Cancel:
		if e := b.open(refOf(order.Item)); e != nil && e.Answer == nil {
			b.cancelling.Set(e.ref, cancelledBy(order))
		}
	case ops.Sweep:
		for _, waiting := range b.ordered.Clone().All() {
			if e := *waiting; !e.DueAt.IsZero() && (e.status == Failed || e.status == Pending) {
				e.edit().DueAt = time.Time{}
				b.put(e, position)
			}
		}
	}
}

func (f *listFold[V]) retry(b *listState[V], ref string, position dcb.Position) {
	defer f.recount(b, ref)()
	if known := f.known(b, ref); known != nil && known.status == Abandoned && !known.unmapped {
		e := *known
		e.status, e.maxAttempts = Pending, f.maxAttempts
		p := e.edit()
		p.Attempts, p.Permanent, p.Cancelled = 0, false, false
		b.put(e, position)
	}
}
