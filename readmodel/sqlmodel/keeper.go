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
	// yieldPause is how long an older build leaves the lease to a newer one.
	yieldPause = 5 * time.Second
)

// A keeper is a model at work in one app.
type keeper struct {
	Config
	name         string
	fold         *dcb.Fold[delivery]
	query        dcb.Query
	encodedQuery string
	marks        markTable
	runtime      *processor.Runtime
	worker       *processor.Worker
	events       *feed.Subscription
	// nonce tells this keeper's claims from others under the same token.
	nonce string

	// writing is held during a step, and guards singlyThrough.
	writing chan struct{}
	// singlyThrough ends a batch whose commit failed. Up to there each event gets
	// a transaction of its own, to find the one that a deferred constraint refuses.
	singlyThrough dcb.Position

	reached atomic.Int64
	// verified is the generation that was found to come from this log.
	verified atomic.Pointer[string]
	// last is the newest step here, for those who wait.
	last atomic.Pointer[stepEnd]
}

// step makes at most one batch of progress.
func (k *keeper) step(ctx context.Context, input processor.StepInput) processor.Outcome {
	select {
	case k.writing <- struct{}{}:
		defer func() { <-k.writing }()
	case <-ctx.Done():
		return input.Fail(ctx.Err())
	}
	outcome := k.advance(ctx, input)
	k.announce(outcome.Err, input.Instructions.Latest)
	return outcome
}

func (k *keeper) advance(ctx context.Context, input processor.StepInput) processor.Outcome {
	from, err := k.marks.load(ctx)
	if err != nil {
		return input.Fail(err)
	}
	k.reached.Store(int64(from.Position))
	// Not "later than": a restored log gives out its positions again.
	ordered := input.Instructions.Rebuild != 0 && input.Instructions.Rebuild != from.Instruction
	if k.Scope == Shared {
		if from.Version > k.Version && !ordered {
			return processor.Outcome{Err: k.outranked(from), Resigned: true, Delay: yieldPause}
		}
		from, err = k.claim(ctx, from, input.Fence)
		if err != nil {
			return k.conclude(input, &batch{}, err)
		}
	}
	b := batch{keeper: k, input: input, from: from, upTo: input.Head}
	if ordered {
		b.rebuild = "an operator asked for it"
	} else {
		b.rebuild, err = k.outdated(ctx, from)
		if err != nil {
			return input.Fail(err)
		}
	}
	err = b.run(ctx)
	if stalled, ok := errors.AsType[*stall](err); ok && b.rebuild == "" && b.read > 1 {
		// The events before the bad one are owed to those who wait for them.
		b = batch{keeper: k, input: input, from: from, upTo: stalled.event.Position - 1}
		if earlier := b.run(ctx); earlier != nil {
			err = earlier
		}
	}
	return k.conclude(input, &b, err)
}

// claim writes the lease's token to the mark, where every batch checks it.
//
// The higher token does not win, since a restored event store counts from an
// older one again. The store says whether the token is current, and is asked
// while the row is locked, so a later holder's claim always lands later.
func (k *keeper) claim(ctx context.Context, from mark, fence dcb.Fence) (mark, error) {
	to := from
	to.Lease = fmt.Sprintf("%d/%s", fence.Token, k.nonce)
	if to == from {
		return from, nil
	}
	tx, err := k.DB.BeginTxx(ctx, nil)
	if err != nil {
		return from, fmt.Errorf("begin a transaction: %w", err)
	}
	defer rollBack(tx)
	if err := k.marks.move(ctx, tx, from, to); err != nil {
		return from, err
	}
	if _, err := k.runtime.Store.Append(ctx, dcb.AppendRequest{Fence: fence}); err != nil {
		return from, fmt.Errorf("confirm the lease: %w", err)
	}
	return to, tx.Commit()
}

func (k *keeper) conclude(input processor.StepInput, b *batch, err error) (outcome processor.Outcome) {
	stalled, isStall := errors.AsType[*stall](err)
	switch {
	case errors.Is(err, errMoved):
		return processor.Outcome{Failures: input.Failures}
	case isStall:
		outcome = input.Fail(err)
		outcome.Read, outcome.Failed, outcome.StalledOn = 1, 1, stalled.event.ID
		outcome.Delay = processor.Doubling(100*time.Millisecond, time.Minute, outcome.Failures)
	case err != nil:
		outcome = input.Fail(err)
	case b.covered >= input.Head:
		outcome.Delay = idleInterval
	}
	if b.done {
		k.reached.Store(int64(b.covered))
		outcome.Read, outcome.Handled, outcome.Position = outcome.Read+b.read, b.read-len(b.skipped), b.covered
	}
	return outcome
}
