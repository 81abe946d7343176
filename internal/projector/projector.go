// Package projector folds the log into an in-memory state that is published a
// batch at a time. It is the engine of publishing read models and to-do lists.
//
// Whoever needs a position first does the folding, on its own goroutine. The
// projection's worker only keeps it warm and retries a batch that failed.
package projector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/feed"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

const defaultBatchSize = 50_000

// A Source says what a projection folds.
type Source[S any] struct {
	Name string
	// Query and QueryErr are what a fold's Query returned.
	Query    dcb.Query
	QueryErr error
	Apply    func(*S, dcb.Record) error
	// BatchSize bounds the events between two publications.
	BatchSize int
	Snapshots Snapshots[S]

	// Serves, if set, is the kind of the processor called Name. The projection is
	// then that processor's companion, and no read model of its own.
	Serves ops.Kind
	// Seek, if set, says where a batch that stands at from reads on. It gets a
	// shallow copy of the state.
	Seek func(ctx context.Context, state *S, from, target dcb.Position) (dcb.Position, error)
	// Prepare, if set, sees each page before it is applied, to fetch what Apply
	// will need. Its failure is no event's fault.
	Prepare func(ctx context.Context, state *S, page []dcb.Record) error
}

// A Projection is a state that follows the log.
type Projection[S any] struct {
	// Worker is the projection's own processor.
	Worker *processor.Worker

	// These are fixed.
	source Source[S]
	clone  func(*S) S
	feed   *feed.Feed
	events *feed.Subscription
	// cache is nil without snapshots.
	cache *cache[S]

	// folding is a lock that a context can give up on. One batch folds at a time.
	folding chan struct{}
	// rebuilt is the last rebuild instruction that is carried out. folding guards it.
	rebuilt dcb.Position

	// Any goroutine reads the rest.

	// current is the newest published state.
	current atomic.Pointer[publication[S]]
	// reached is the highest position handed out. Without it the position would
	// fall back to the last batch's whenever a match waits to be folded.
	reached atomic.Int64
	// stall is set from a failed batch until one gets past it.
	stall atomic.Pointer[stall]
	// folded counts the events applied since the worker last looked.
	folded atomic.Int64
}

type publication[S any] struct {
	state    S
	position dcb.Position
	// corrected is the last skip or rebuild that the state accounts for.
	corrected dcb.Position
}

// A stall is a failure that belongs to one event.
type stall struct {
	event dcb.Envelope
	err   error
}

func (s *stall) Error() string { return s.err.Error() }
func (s *stall) Unwrap() error { return s.err }

// New registers a projection.
func New[S any](r *processor.Registry, source Source[S]) *Projection[S] {
	kind := cmp.Or(source.Serves, ops.ReadModel)
	r.CheckQuery(kind, source.Name, source.Query, source.QueryErr)
	clone, err := Cloner[S]()
	if err != nil {
		r.Mistake("%s %q: %w", ops.ReadModel, source.Name, err)
	}
	if source.BatchSize < 0 {
		r.Mistake("%s %q has BatchSize %d: make it positive, or 0 for the default", ops.ReadModel, source.Name, source.BatchSize)
	}
	source.BatchSize = cmp.Or(source.BatchSize, defaultBatchSize)
	p := &Projection[S]{source: source, clone: clone, feed: r.Feed, events: r.Feed.Subscribe(source.Query), folding: make(chan struct{}, 1)}
	p.current.Store(&publication[S]{})
	p.Worker = r.Define(processor.Spec{
		Name: source.Name, Kind: kind, Companion: source.Serves != "",
		Query: source.Query, Actions: []ops.Action{ops.Skip, ops.Rebuild},
		Step:    p.step,
		Inspect: func(status *ops.Status) { _, status.Position = p.State() },
	})
	p.cache = newCache(r, source)
	if p.cache != nil {
		p.Worker.Finish = p.save
	}
	return p
}

// State returns the newest published state, and how far it has read the log.
func (p *Projection[S]) State() (S, dcb.Position) {
	for {
		// Loaded first, so that the state is no older than the one that got there.
		reached := p.reached.Load()
		current := p.current.Load()
		position := p.events.Through(current.position)
		if int64(position) <= reached || p.reached.CompareAndSwap(reached, int64(position)) {
			return current.state, max(position, dcb.Position(reached))
		}
	}
}

// Stall returns the event that the projection cannot get past, and why.
func (p *Projection[S]) Stall() (dcb.EventID, error) {
	if stalled := p.stall.Load(); stalled != nil {
		return stalled.event.ID, stalled
	}
	return "", nil
}

// At returns a state that has read the log up to target, at least.
func (p *Projection[S]) At(ctx context.Context, target dcb.Position) (state S, position dcb.Position, err error) {
	for err == nil {
		state, position = p.State()
		if position >= target {
			return state, position, nil
		}
		err = p.pull(ctx, target)
	}
	var zero S
	return zero, 0, fmt.Errorf("%s %q: %w", p.Worker.Kind, p.source.Name, err)
}

func (p *Projection[S]) pull(ctx context.Context, target dcb.Position) error {
	if err := p.feed.Advance(ctx, target); err != nil {
		return err
	}
	if _, position := p.State(); position >= target {
		return nil
	}
	instructions, err := p.Worker.Instructions(ctx, p.feed.Head())
	if err != nil {
		return err
	}
	if stoppage := instructions.Stoppage; stoppage != nil {
		return fmt.Errorf("stopped by %q (%s): restart it", stoppage.By, stoppage.Reason)
	}
	// Only the worker tries again, so that attempts follow its backoff and not the traffic.
	if stalled := p.stall.Load(); stalled != nil && stalled.event.Position <= target && !instructions.Skips(stalled.event.ID) {
		return stalled
	}
	return p.exclusively(ctx, func() error { return p.batch(ctx, p.current.Load(), target, p.source.BatchSize, instructions) })
}

func (p *Projection[S]) exclusively(ctx context.Context, fold func() error) error {
	select {
	case p.folding <- struct{}{}:
		defer func() { <-p.folding }()
		if err := p.restore(ctx); err != nil {
			return err
		}
		return fold()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Projection[S]) step(ctx context.Context, input processor.StepInput) processor.Outcome {
	err := p.exclusively(ctx, func() error {
		if input.Instructions.Rebuild > p.rebuilt {
			return p.rebuild(ctx, input)
		}
		return p.batch(ctx, p.current.Load(), input.Head, p.source.BatchSize, input.Instructions)
	})
	if p.cache.dueIn() == 0 {
		p.save(ctx)
	}
	var outcome processor.Outcome
	_, position := p.State()
	stalled, isStall := errors.AsType[*stall](err)
	switch {
	case isStall:
		outcome = input.Fail(err)
		outcome.Failed, outcome.StalledOn = 1, stalled.event.ID
		outcome.Delay = processor.Doubling(100*time.Millisecond, time.Minute, outcome.Failures)
	case err != nil:
		outcome = input.Fail(err)
	case position >= input.Head:
		outcome.Delay = p.cache.dueIn()
	}
	outcome.Handled = int(p.folded.Swap(0))
	outcome.Read, outcome.Position = outcome.Handled+outcome.Failed, position
	return outcome
}

// rebuild folds all that was published again, in one batch, so that readers
// never see the position go back.
func (p *Projection[S]) rebuild(ctx context.Context, input processor.StepInput) error {
	// A state that began after the instruction is as new as a rebuild would make it.
	if current := p.current.Load(); current.position > 0 {
		if err := p.batch(ctx, &publication[S]{}, p.events.Through(current.position), 0, input.Instructions); err != nil {
			return err
		}
	}
	p.rebuilt = input.Instructions.Rebuild
	return nil
}
