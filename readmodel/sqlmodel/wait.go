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
	// latestInstruction is the newest instruction that the step knew of.
	latestInstruction dcb.Position
	// next is closed when the step after it ends.
	next chan struct{}
}

// publishStepEnd publishes the end of a step, and wakes the readers that wait for it.
func (p *projection) publishStepEnd(err error, latestInstruction dcb.Position) {
	previous := p.lastStep.Swap(&stepEnd{err: err, latestInstruction: latestInstruction, next: make(chan struct{})})
	close(previous.next)
}

// readWhenReady reads the rows once they are fit, or says why they will not be.
func (p *projection) readWhenReady(ctx context.Context, target dcb.Position, read func(Tx) error) (dcb.Position, error) {
	if err := p.runtime.Feed.Advance(ctx, target); err != nil {
		return 0, err
	}
	var pending, failure error
	for round := 1; ; round++ {
		stepped := p.lastStep.Load().next
		instructions, err := p.worker.Instructions(ctx, p.runtime.Feed.Head())
		var attempt readAttempt
		if err == nil {
			attempt, err = p.tryRead(ctx, target, instructions, read)
		}
		switch {
		case err != nil && pending != nil && ctx.Err() != nil:
			return 0, fmt.Errorf("%w: %w", pending, ctx.Err())
		case err != nil || attempt.pending == nil:
			return max(attempt.checkpoint.Position, target), err
		case failure != nil:
			// Only now, since the model may have got to target before it failed.
			return 0, fmt.Errorf("%w: %w", attempt.pending, failure)
		}
		pending = attempt.pending
		failure = p.stepOrWait(ctx, pending, stepped, processor.Doubling(firstPoll, slowestPoll, round))
	}
}

// stepOrWait runs a step itself if no worker will, and otherwise waits for the next step
// or for the pause to end. It returns what keeps the model from going on, if anything does.
func (p *projection) stepOrWait(ctx context.Context, pending error, stepped <-chan struct{}, pause time.Duration) error {
	switch phase := p.runtime.Phase(); {
	case phase == processor.Stepped:
		outcome := p.worker.Step(ctx)
		if !outcome.Stopped {
			return outcome.Err
		}
		return p.failure(ctx)
	case phase == processor.Stopping && (p.Scope == Shared || errors.Is(pending, ErrRebuilding)):
		return processor.ErrStopping
	case phase != processor.Started && p.Scope == Local:
		return p.stepWithoutWorker(ctx)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-stepped:
		if p.lastStep.Load().err == nil {
			return nil
		}
	case <-time.After(pause):
	}
	return p.failure(ctx)
}

func (p *projection) stepWithoutWorker(ctx context.Context) error {
	head, err := p.runtime.Store.Wait(ctx, -1)
	if err != nil {
		return err
	}
	instructions, err := p.worker.Instructions(ctx, head)
	if err != nil {
		return err
	}
	if instructions.Stoppage != nil {
		return stopped(instructions.Stoppage)
	}
	return p.step(ctx, processor.StepInput{Head: head, Instructions: instructions}).Err
}

// failure returns what keeps the model from going on, here or at its holder.
func (p *projection) failure(ctx context.Context) error {
	status, err := p.runtime.Status(ctx, p.name)
	if err != nil {
		return err
	}
	instructions, err := p.worker.Instructions(ctx, p.runtime.Feed.Head())
	switch last := p.lastStep.Load(); {
	case err != nil:
		return err
	case status.StoppedBy != nil:
		return stopped(status.StoppedBy)
	case status.State != ops.StateFailing || status.LastFailure == nil || instructions.Skips(status.LastFailure.Event):
		return nil
	case !status.Leader:
		return fmt.Errorf("on instance %q: %s", status.Holder, status.LastFailure.Error)
	case last.latestInstruction < instructions.Latest:
		return nil // an operator has stepped in, and it is about to try again
	default:
		return last.err
	}
}

func stopped(by *ops.Stoppage) error {
	return fmt.Errorf("stopped by %q (%s): restart it", by.By, by.Reason)
}
