package sqlmodel

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/feed"
	"github.com/duly-go/duly/internal/processor"
)

const (
	// idleInterval is how soon an idle model notices that its database was
	// replaced. Looking is one read.
	idleInterval = 10 * time.Second
	// resignDelay is how long an older build leaves the lease to a newer one.
	resignDelay = 5 * time.Second
)

// A projection is a model at work in one app.
type projection struct {
	// These are set while the app is built, and never change.
	Config
	name string
	// fold hands an event to its handler.
	fold *dcb.Fold[delivery]
	// query matches the events that have a handler. The checkpoint stores it as encodedQuery.
	query        dcb.Query
	encodedQuery string
	// checkpoints reads and writes the model's row in duly_read_models.
	checkpoints checkpointTable
	// runtime is the app, and worker the part of it that calls step.
	runtime *processor.Runtime
	worker  *processor.Worker
	// events reads what query matches from the log.
	events *feed.Subscription
	// nonce tells this projection's claims from others under the same token.
	nonce string

	// stepLock is held during a step, and guards oneByOneUpTo. It is a channel so
	// that a caller can stop waiting for it when its context ends.
	stepLock chan struct{}
	// oneByOneUpTo is the end of a batch whose commit failed. Up to there each event gets
	// a transaction of its own, to find the one that a deferred constraint refuses.
	oneByOneUpTo dcb.Position

	// The rest are atomic, since readers and statuses use them without stepLock.

	// position is how far the rows have got, as the status shows it.
	position atomic.Int64
	// verifiedGeneration is the generation that was found to come from this log.
	verifiedGeneration atomic.Pointer[string]
	// lastStep is how the newest step on this instance ended, for the readers that wait.
	lastStep atomic.Pointer[stepEnd]
}

// step makes at most one batch of progress.
func (p *projection) step(ctx context.Context, input processor.StepInput) processor.Outcome {
	select {
	case p.stepLock <- struct{}{}:
		defer func() { <-p.stepLock }()
	case <-ctx.Done():
		return input.Fail(ctx.Err())
	}
	outcome := p.advance(ctx, input)
	p.publishStepEnd(outcome.Err, input.Instructions.Latest)
	return outcome
}

// advance loads the checkpoint, decides whether to rebuild, and runs the next batch.
func (p *projection) advance(ctx context.Context, input processor.StepInput) processor.Outcome {
	from, err := p.checkpoints.load(ctx)
	if err != nil {
		return input.Fail(err)
	}
	p.position.Store(int64(from.Position))
	// Not "later than": a restored log gives out its positions again.
	rebuildRequested := input.Instructions.Rebuild != 0 && input.Instructions.Rebuild != from.Instruction
	if p.Scope == Shared {
		if from.Version > p.Version && !rebuildRequested {
			return processor.Outcome{Err: p.newerVersionError(from), Resigned: true, Delay: resignDelay}
		}
		from, err = p.claimLease(ctx, from, input.Fence)
		if err != nil {
			return p.finishStep(input, &batch{}, err)
		}
	}
	b := batch{projection: p, input: input, from: from, upTo: input.Head}
	if rebuildRequested {
		b.rebuildReason = "an operator asked for it"
	} else {
		b.rebuildReason, err = p.rebuildReason(ctx, from)
		if err != nil {
			return input.Fail(err)
		}
	}
	err = b.run(ctx)
	if failed, ok := errors.AsType[*eventError](err); ok && b.rebuildReason == "" && b.read > 1 {
		// The events before the bad one are owed to those who wait for them.
		b = batch{projection: p, input: input, from: from, upTo: failed.event.Position - 1}
		if earlier := b.run(ctx); earlier != nil {
			err = earlier
		}
	}
	return p.finishStep(input, &b, err)
}

// claimLease writes the lease's token to the checkpoint, where every batch checks it.
//
// The higher token does not win, since a restored event store counts from an
// older one again. The store says whether the token is current, and is asked
// while the row is locked, so a later holder's claim always lands later.
func (p *projection) claimLease(ctx context.Context, from checkpoint, fence dcb.Fence) (checkpoint, error) {
	to := from
	to.Lease = fmt.Sprintf("%d/%s", fence.Token, p.nonce)
	if to == from {
		return from, nil
	}
	tx, err := p.DB.BeginTxx(ctx, nil)
	if err != nil {
		return from, fmt.Errorf("begin a transaction: %w", err)
	}
	defer rollBack(tx)
	if err := p.checkpoints.move(ctx, tx, from, to); err != nil {
		return from, err
	}
	if _, err := p.runtime.Store.Append(ctx, dcb.AppendRequest{Fence: fence}); err != nil {
		return from, fmt.Errorf("confirm the lease: %w", err)
	}
	return to, tx.Commit()
}

// finishStep turns a batch and its error into the outcome of the step, and publishes how far it got.
func (p *projection) finishStep(input processor.StepInput, b *batch, err error) (outcome processor.Outcome) {
	failed, isEventError := errors.AsType[*eventError](err)
	switch {
	case errors.Is(err, errCheckpointMoved):
		return processor.Outcome{Failures: input.Failures}
	case isEventError:
		outcome = input.Fail(err)
		outcome.Read, outcome.Failed, outcome.StalledOn = 1, 1, failed.event.ID
		outcome.Delay = processor.Doubling(100*time.Millisecond, time.Minute, outcome.Failures)
	case err != nil:
		outcome = input.Fail(err)
	case b.covered >= input.Head:
		outcome.Delay = idleInterval
	}
	if b.committed {
		p.position.Store(int64(b.covered))
		outcome.Read, outcome.Handled, outcome.Position = outcome.Read+b.read, b.read-len(b.skipped), b.covered
	}
	return outcome
}
