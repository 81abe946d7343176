package sqlmodel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// The commits of another instance can only be seen by looking.
const (
	firstPoll   = 2 * time.Millisecond
	slowestPoll = 50 * time.Millisecond
)

// A stepEnd is how a step on this instance ended.
type stepEnd struct {
	err error
	// instructed is the newest instruction that the step knew of.
	instructed dcb.Position
	// next is closed when the step after it ends.
	next chan struct{}
}

func (k *keeper) announce(err error, instructed dcb.Position) {
	close(k.last.Swap(&stepEnd{err: err, instructed: instructed, next: make(chan struct{})}).next)
}

// await reads the rows once they are fit, or says why they will not be.
func (k *keeper) await(ctx context.Context, target dcb.Position, read func(Tx) error) (dcb.Position, error) {
	if err := k.runtime.Feed.Advance(ctx, target); err != nil {
		return 0, err
	}
	var pending, failure error
	for round := 1; ; round++ {
		stepped := k.last.Load().next
		instructions, err := k.worker.Instructions(ctx, k.runtime.Feed.Head())
		var t try
		if err == nil {
			t, err = k.try(ctx, target, instructions, read)
		}
		switch {
		case err != nil && pending != nil && ctx.Err() != nil:
			return 0, fmt.Errorf("%w: %w", pending, ctx.Err())
		case err != nil || t.pending == nil:
			return max(t.mark.Position, target), err
		case failure != nil:
			// Only now, since the model may have got to target before it failed.
			return 0, fmt.Errorf("%w: %w", t.pending, failure)
		}
		pending = t.pending
		failure = k.nudge(ctx, pending, stepped, processor.Doubling(firstPoll, slowestPoll, round))
	}
}

// nudge lets the model get a little further, or returns why it does not.
func (k *keeper) nudge(ctx context.Context, pending error, stepped <-chan struct{}, pause time.Duration) error {
	switch phase := k.runtime.Phase(); {
	case phase == processor.Stepped:
		outcome := k.worker.Step(ctx)
		if !outcome.Stopped {
			return outcome.Err
		}
		return k.failure(ctx)
	case phase == processor.Stopping && (k.Scope == Shared || errors.Is(pending, ErrRebuilding)):
		return processor.ErrStopping
	case phase != processor.Started && k.Scope == Local:
		return k.stepWithoutWorker(ctx)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-stepped:
		if k.last.Load().err == nil {
			return nil
		}
	case <-time.After(pause):
	}
	return k.failure(ctx)
}

func (k *keeper) stepWithoutWorker(ctx context.Context) error {
	head, err := k.runtime.Store.Wait(ctx, -1)
	if err != nil {
		return err
	}
	instructions, err := k.worker.Instructions(ctx, head)
	if err != nil {
		return err
	}
	if instructions.Stoppage != nil {
		return stopped(instructions.Stoppage)
	}
	return k.step(ctx, processor.StepInput{Head: head, Instructions: instructions}).Err
}

// failure returns what keeps the model from going on, here or at its holder.
func (k *keeper) failure(ctx context.Context) error {
	status, err := k.runtime.Status(ctx, k.name)
	if err != nil {
		return err
	}
	instructions, err := k.worker.Instructions(ctx, k.runtime.Feed.Head())
	switch last := k.last.Load(); {
	case err != nil:
		return err
	case status.StoppedBy != nil:
		return stopped(status.StoppedBy)
	case status.State != ops.StateFailing || status.LastFailure == nil || instructions.Skips(status.LastFailure.Event):
		return nil
	case !status.Leader:
		return fmt.Errorf("on instance %q: %s", status.Holder, status.LastFailure.Error)
	case last.instructed < instructions.Latest:
		return nil // an operator has stepped in, and it is about to try again
	default:
		return last.err
	}
}

func stopped(by *ops.Stoppage) error {
	return fmt.Errorf("stopped by %q (%s): restart it", by.By, by.Reason)
}
