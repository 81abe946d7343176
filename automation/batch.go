package automation

import (
	"cmp"
	"context"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// An attempt is one item's delivery, and how it ended.
type attempt[K ID, V any] struct {
	item   Item[K, V]
	err    error
	action FailureAction
}

// A batch hands items to the handler, each at most once.
type batch[K ID, V any] struct {
	*loop[K, V]
	turn     processor.Turn
	out      outbox
	flow     string
	attempts []attempt[K, V]
}

// run returns an error only if the batch was abandoned, by shutdown or a lost
// lease. That is no failure of an item, so OnFailure does not hear of it.
func (b *batch[K, V]) run(items []Item[K, V]) error {
	b.attempts = make([]attempt[K, V], 0, len(items))
	for i, item := range items {
		b.attempts = append(b.attempts, attempt[K, V]{item: item})
		b.worker.Running(idText(item.ID))
		err := b.call(i, func(ctx context.Context, w *Writer) error { return b.handle(ctx, w, item) })
		last := i == len(items)-1 || b.turn.Interrupted()
		if err != nil || last || b.out.overdue() {
			_ = b.out.flush() // a failure stays in the outbox, with the item it belongs to
		}
		if err := b.out.abandoned(); err != nil {
			return err
		}
		if failure := b.out.failure; failure != nil {
			// The writes of the later items are gone, so those count as never tried.
			b.attempts, b.out.failure = b.attempts[:failure.item+1], nil
			b.fail(failure.item, failure.err)
			break
		}
		if err != nil && b.fail(i, err) != ContinueAndRetryItemLater || last {
			break
		}
		if err := b.out.abandoned(); err != nil {
			return err
		}
		// A stop may have come during the commit or OnFailure, which leave nothing queued.
		if len(b.out.owners) == 0 && b.turn.Interrupted() {
			break
		}
	}
	return b.out.abandoned()
}

// fail lets OnFailure decide about the attempt with the given index.
func (b *batch[K, V]) fail(index int, cause error) FailureAction {
	a := &b.attempts[index]
	a.err, a.action = cause, RetryItem
	b.worker.Emit(ops.ItemFailed{Origin: b.worker.Origin(), Item: idText(a.item.ID), Err: cause})
	if b.OnFailure == nil {
		return RetryItem
	}
	var action FailureAction
	err := b.call(index, func(ctx context.Context, w *Writer) (err error) {
		action, err = b.OnFailure(ctx, w, a.item, cause)
		return err
	})
	err = cmp.Or(err, b.out.flush())
	b.out.failure = nil
	if err == nil && (action < RetryItem || action > StopAutomation) {
		err = fmt.Errorf("%d is not a FailureAction", action)
	}
	if err != nil {
		a.err = fmt.Errorf("%w; then OnFailure failed: %w", cause, err)
		return RetryItem
	}
	a.action = action
	return action
}

// call runs user code for the attempt with the given index.
func (b *batch[K, V]) call(index int, run func(context.Context, *Writer) error) error {
	item := &b.attempts[index].item
	if item.CorrelationID == "" && b.flow == "" {
		b.flow = command.NewCorrelationID()
	}
	flow := cmp.Or(item.CorrelationID, b.flow)
	ctx, done := b.runtime.Executor.Trace(b.out.ctx, &ops.Work{
		Kind: b.worker.Kind, Name: b.name, Item: idText(item.ID), CorrelationID: flow, CausedBy: item.Event,
	})
	if b.HandleTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, b.HandleTimeout)
		defer cancel()
	}
	w := &Writer{out: &b.out, item: index, call: command.Call{
		Options:  dcb.Options{Actor: b.name, Channel: string(ops.Automation), CorrelationID: flow},
		CausedBy: item.Event, Fence: b.turn.Fence,
	}}
	err := processor.Guard(func() error { return run(ctx, w) })
	done(ops.WorkResult{Err: err, Events: w.close()})
	return err
}

// summary counts the attempts, and returns the last that failed, if any.
func (b *batch[K, V]) summary() (outcome processor.Outcome, failed *attempt[K, V]) {
	outcome.Read = len(b.attempts)
	for i := range b.attempts {
		if a := &b.attempts[i]; a.err != nil {
			outcome.Failed++
			outcome.Failure, failed = &ops.Failure{Error: a.err.Error(), Item: idText(a.item.ID)}, a
		}
	}
	outcome.Handled = outcome.Read - outcome.Failed
	return outcome, failed
}
