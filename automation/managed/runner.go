package managed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// maxClosingsPerStep bounds the commit that takes resolved and cancelled items out of memory.
const maxClosingsPerStep = 1000

// A runner works through a list on the instance that holds its lease.
type runner[V any] struct {
	list *projectedList[V]
	plan plan[V]
	loop *itemloop.Loop[string, *entry[V]]
}

func defineRunner[V any](r *processor.Registry, l *projectedList[V], p plan[V]) {
	run := &runner[V]{list: l, plan: p}
	spec := processor.Spec{
		Name: l.name, Kind: ops.ManagedList, Query: l.projection.Worker.Query, Settings: p.settings(),
		Actions: []ops.Action{ops.Sweep, ops.Retry, ops.RetryAll, ops.Cancel, ops.Skip, ops.Rebuild},
		Deploy:  func(ctx context.Context) error { return l.deploy(ctx, p.backfill) },
		Items:   l.items, Accept: run.accept, Inspect: l.inspect, WhileStopped: run.closeWhileStopped,
	}
	config := itemloop.Config[string, *entry[V]]{
		List: itemloop.OverQueue(l.queueAt), Order: itemloop.Order{TimedFirst: true, Strict: true}, Pure: true, NoRoundBackoff: true,
		Before: run.closeDecided, Handle: run.handle, BeginsLater: p.callsOutside(), OnFailure: run.onFailure,
		Workers: p.workers, Rate: itemloop.Rate(p.rate), Poll: p.heartbeat, Backoff: run.pause,
	}
	if p.lane != nil {
		config.Lane = func(item loopItem[V]) string { return p.lane(l.itemOf(item.Value)) }
	}
	run.loop = itemloop.Define(r, spec, config)
}

// closeDecided stores an outcome for the items that an event has resolved, or that
// an operator has cancelled. Neither event bears the item's tag, so until then no
// index knows of it. What this writes wakes the next step, which takes any that are left.
func (r *runner[V]) closeDecided(ctx context.Context, input *processor.StepInput) *processor.Outcome {
	b, _, err := r.list.projection.At(ctx, input.Head)
	if err != nil {
		outcome := input.Fail(err)
		if event, stall := r.list.projection.Stall(); stall != nil && errors.Is(err, stall) {
			outcome.StalledOn, outcome.Delay = event, processor.Doubling(100*time.Millisecond, time.Minute, outcome.Failures)
		}
		return &outcome
	}
	r.plan.unsaved.keep(func(of revision) bool {
		e := b.open(of.ref)
		return e != nil && e.revision() == of
	})
	var chain command.Chain
	for e, o := range r.closings(&b) {
		call := r.list.callFor(e, o)
		call.Fence = input.Fence
		request, err := r.list.runtime.Executor.Prepare(ctx, command.Compound{System: recording(o)}, input.Head, call)
		if err != nil {
			return new(input.Fail(err))
		}
		if !chain.Add(request) || len(chain.Requests) == maxClosingsPerStep {
			break
		}
	}
	if len(chain.Requests) == 0 {
		return nil
	}
	results, err := r.list.runtime.Store.Append(ctx, chain.Requests...)
	if err != nil {
		return new(input.Fail(fmt.Errorf("record the resolved and cancelled items: %w", err)))
	}
	if b.cancelling.Len() > 0 {
		input.Head = max(input.Head, results[len(results)-1].Position) // so that the loop does not pick them
	}
	return nil
}

// closeWhileStopped lets a cancel take hold at once, since the build that restarts
// the list may be one that knows no such instruction.
func (r *runner[V]) closeWhileStopped(ctx context.Context, input processor.StepInput) error {
	for {
		b, _, err := r.list.projection.At(ctx, input.Head)
		if err != nil || b.cancelling.Len() == 0 {
			return ctx.Err() // a list that is stalled says so by itself
		}
		head := input.Head
		if fault := r.closeDecided(ctx, &input); fault != nil {
			return fault.Err
		}
		if input.Head == head {
			return nil
		}
	}
}

func (r *runner[V]) closings(b *listState[V]) func(yield func(*entry[V], outcome) bool) {
	return func(yield func(*entry[V], outcome) bool) {
		for ref, reason := range b.cancelling.All() {
			// A call that is running, or whose answer is not stored yet, has the last word.
			if e := b.open(ref); !r.loop.Holds(ref) && !r.plan.unsaved.has(e.revision()) && !yield(e, r.list.cancellation(e, reason)) {
				return
			}
		}
		for _, e := range b.resolvedInOrder.All() {
			kind := itemCompleted
			if !e.wasCollected() {
				kind = itemResolvedEarly
			}
			if !yield(e, r.list.outcomeOf(kind, e, *e.progress)) {
				return
			}
		}
	}
}

// handle looks at the item afresh, since the batch was picked a while ago.
func (r *runner[V]) handle(ctx context.Context, call *itemloop.Call, item loopItem[V]) error {
	e, cancelling := r.list.published(item.ID)
	if e == nil || e.DueAt.After(call.Now()) {
		return nil
	}
	t := &task[V]{runner: r, call: call, entry: *e}
	var err error
	switch {
	case cancelling != "" && !r.plan.unsaved.has(e.revision()):
		err = t.cancel(ctx, *e.progress, cancelling)
	case t.exhausted():
		err = t.abandon(ctx)
	default:
		err = r.plan.act(ctx, t)
	}
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

func (r *runner[V]) onFailure(_ context.Context, _ *itemloop.Call, _ loopItem[V], cause error) (itemloop.Action, error) {
	if _, asked := errors.AsType[askedOutage](cause); isOutage(cause) && !asked {
		return itemloop.RetryItem, nil // the items behind would fare no better
	}
	return itemloop.Continue, nil
}

// pause paces the failures that no outcome records.
func (r *runner[V]) pause(failures int, cause error) time.Duration {
	if isOutage(cause) || errors.Is(cause, dcb.ErrConflict) {
		return processor.StepInput{Failures: failures - 1}.Fail(cause).Delay
	}
	wait, _ := itemloop.Delay(r.plan.backoff, failures, cause) // the rows of failed attempts show a panic
	return wait
}
