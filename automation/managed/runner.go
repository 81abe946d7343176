package managed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// maxResolvedPerStep bounds the commit that takes resolved items off the board.
const maxResolvedPerStep = 1000

// A ticket is an item as the automation loop sees it: its id is the item's ref.
type ticket = automation.Item[string, struct{}]

// A runner is the to-do list and the handler of the automation under a list.
type runner[V any] struct {
	ledger *ledger[V]
	plan   plan[V]
	batch  func(context.Context, processor.Turn) processor.Outcome
	// fresh keeps a fresh turn for the loop, if a step ends before reaching it.
	fresh bool
}

func defineRunner[V any](r *processor.Registry, l *ledger[V], p plan[V]) {
	run := &runner[V]{ledger: l, plan: p}
	loop := automation.New(l.name, run, run.handle)
	loop.OnFailure = run.onFailure
	loop.Pacing = automation.Pacing{IdlePollInterval: p.heartbeat, DelayBeforeNextBatch: run.pause}
	workers := r.Add(loop)
	w := workers[len(workers)-1]
	run.batch, w.Spec.Step = w.Spec.Step, run.step
	w.Kind, w.Query, w.Settings = ops.ManagedList, l.projection.Worker.Query, p.settings()
	w.Actions = []ops.Action{ops.Sweep, ops.Retry, ops.Skip, ops.Rebuild}
	w.Deploy = func(ctx context.Context) error { return l.deploy(ctx, p.backfill) }
	w.Items, w.Accept = l.items, l.accept
	countStuck := w.Inspect
	w.Inspect = func(status *ops.Status) {
		countStuck(status)
		l.inspect(status)
	}
}

// step is the loop's step, once the board is current and its resolved items are recorded.
func (r *runner[V]) step(ctx context.Context, turn processor.Turn) processor.Outcome {
	r.fresh = r.fresh || turn.Fresh
	b, _, err := r.ledger.projection.At(ctx, turn.Head)
	if err != nil {
		outcome := turn.Fail(err)
		if event, stall := r.ledger.projection.Stall(); stall != nil && errors.Is(err, stall) {
			outcome.StalledOn, outcome.Delay = event, processor.Doubling(100*time.Millisecond, time.Minute, outcome.Failures)
		}
		return outcome
	}
	// The events that this writes wake the next step, which takes any that are left.
	if err := r.recordResolved(ctx, turn, &b); err != nil {
		return turn.Fail(fmt.Errorf("record the resolved items: %w", err))
	}
	turn.Fresh, r.fresh = r.fresh, false
	return r.batch(ctx, turn)
}

// recordResolved stores an outcome for items that an event has resolved. That
// event does not bear the item's tag, so until then no index knows of it.
func (r *runner[V]) recordResolved(ctx context.Context, turn processor.Turn, b *board[V]) error {
	var chain command.Chain
	for _, e := range b.resolved.All() {
		kind := itemCompleted
		if !e.wasCollected() {
			kind = itemResolvedEarly
		}
		o := r.ledger.outcomeOf(kind, e, e.progress)
		call := r.ledger.call(o.key())
		call.Fence, call.CausedBy, call.CorrelationID = turn.Fence, e.origin.Event, e.origin.CorrelationID
		request, err := r.ledger.runtime.Executor.Prepare(ctx, command.Compound{System: recording(o)}, turn.Head, call)
		if err != nil {
			return err
		}
		if !chain.Add(request) || len(chain.Requests) == maxResolvedPerStep {
			break
		}
	}
	if len(chain.Requests) == 0 {
		return nil
	}
	_, err := r.ledger.runtime.Store.Append(ctx, chain.Requests...)
	return err
}

// Due implements [automation.TodoList].
func (r *runner[V]) Due(ctx context.Context, request automation.DueRequest) (automation.Due[string, struct{}], error) {
	b, position, err := r.ledger.projection.At(ctx, request.Position)
	tickets := func(yield func(ticket) bool) {
		for e := range b.due(request.Now) {
			if !yield(ticket{
				ID: e.ref, Event: e.origin.Event, CorrelationID: e.origin.CorrelationID,
				Position: e.position, AddedAt: e.origin.Time, DueAt: e.DueAt,
			}) {
				return
			}
		}
	}
	return automation.Due[string, struct{}]{Items: tickets, Position: position, Next: b.nextDue(request.Now), Backlog: b.backlog()}, err
}

// handle looks at the item afresh, since the batch was picked a while ago.
func (r *runner[V]) handle(ctx context.Context, w *automation.Writer, item ticket) error {
	b, _, err := r.ledger.current(ctx)
	if err != nil {
		return outage{err}
	}
	e := b.open(item.ID)
	if e == nil || e.DueAt.After(w.Now()) {
		return nil
	}
	t := &task[V]{runner: r, writer: w, board: &b, entry: *e}
	if t.exhausted() {
		err = t.abandon(ctx)
	} else {
		err = r.plan.act(ctx, t)
	}
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

func (r *runner[V]) onFailure(_ context.Context, _ *automation.Writer, _ ticket, cause error) (automation.FailureAction, error) {
	if _, asked := errors.AsType[askedOutage](cause); isOutage(cause) && !asked {
		return automation.RetryItem, nil // the items behind would fare no better
	}
	return automation.ContinueAndRetryItemLater, nil
}

// pause paces the failures that no outcome records.
func (r *runner[V]) pause(failures int, cause error) time.Duration {
	if isOutage(cause) || errors.Is(cause, dcb.ErrConflict) {
		return processor.Turn{Failures: failures - 1}.Fail(cause).Delay
	}
	wait, _ := r.plan.delay(failures, cause) // the rows of failed attempts show a panic
	return wait
}
