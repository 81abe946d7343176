package managed

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
)

const defaultResolutionTimeout = 5 * time.Minute

// An Automation gives a command for each item, and gives it again until an event
// resolves the item. Collect, Resolve and Process are required.
type Automation[V any] struct {
	// Collect and Resolve have a handler for each type of event, of any stream,
	// that puts items on the list or completes them. Every handler of a type runs.
	Collect *dcb.Fold[Collector[V]]
	Resolve *dcb.Fold[Resolver]
	// Process returns the item's command. It may ask a read model, and return nil
	// to leave the item as it is until the next sweep. An error, a panic, or a
	// command that fails or is rejected costs an attempt; a conflict or an
	// unavailable store costs none. See also [NotBefore], [Permanent] and
	// [automation.RetryAfter].
	//
	// After a timeout the command runs again, so it must itself know work that is done.
	Process func(ctx context.Context, item Item[V]) (dcb.Command, error)
	// OnExhausted, if set, may return a command that tells the domain that the item
	// is abandoned.
	OnExhausted func(item Item[V], lastError string) dcb.Command

	// Workers is how many calls of Process may be in flight at once, up to
	// 100,000. With more than one, all the functions here must be safe for
	// concurrent use. The default is 1.
	Workers int
	// Lane names the items that must not overlap or pass each other. The first open
	// item of a lane holds it until that is closed, through every wait. Lane must
	// be quick, and depend only on the item's ID and Value.
	Lane func(item Item[V]) string
	// Rate limits how often calls begin, retries included.
	Rate automation.Rate

	// MaxAttempts counts the first attempt too. The default is 10.
	MaxAttempts int
	// Backoff is the wait after the given number of failed attempts, from 1. The
	// default is automation.Backoff(10*time.Second, 5*time.Minute).
	Backoff func(failures int, lastFailure error) time.Duration
	// ResolveTimeout is how long an item may stay unresolved after its command, before
	// that attempt has failed. It bounds a call of Process too. The default is 5 minutes.
	ResolveTimeout time.Duration
	// HeartbeatInterval is the time between two sweeps. The default is a minute.
	HeartbeatInterval time.Duration
	// Backfill collects from the whole log, and not only from the first deployment
	// on, also with a handler that a later build adds. The first deployment
	// decides, for good.
	Backfill bool
}

func (a Automation[V]) plan(r *processor.Registry, name string) plan[V] {
	if a.Resolve == nil {
		r.Mistake("managed list %q never completes an item: set Resolve to a dcb.NewFold over a managed.Resolver", name)
	}
	if a.Process == nil {
		r.Mistake("managed list %q does nothing with its items: set Process", name)
	}
	return plan[V]{
		mappings: mappings[V]{collect: a.Collect, resolve: a.Resolve}, act: a.act, onExhausted: a.OnExhausted,
		workers: a.Workers, lane: a.Lane, rate: a.Rate, unsaved: &unsavedReplies[struct{}]{},
		backfill: a.Backfill, maxAttempts: a.MaxAttempts, backoff: a.Backoff,
		heartbeat: a.HeartbeatInterval, timeout: cmp.Or(a.ResolveTimeout, defaultResolutionTimeout),
	}.checked(r, name)
}

func (a Automation[V]) act(ctx context.Context, t *task[V]) error {
	if e := &t.entry; e.status == Processing {
		return t.fail(ctx, *e.progress, fmt.Errorf("no event resolved it within %s of its command", e.DueAt.Sub(e.ProcessedAt)))
	}
	attempt := t.nextAttempt()
	var cmd dcb.Command
	err := classify(ctx, t.within(ctx, func(ctx context.Context) (err error) {
		cmd, err = a.Process(ctx, t.item(attempt.Attempts))
		return err
	}))
	if isOutage(err) {
		return askedOutage{err}
	}
	if err == nil && cmd != nil {
		attempt.ProcessedAt = t.now()
		attempt.DueAt = attempt.ProcessedAt.Add(t.plan.timeout)
		err = t.record(ctx, itemAttempted, attempt, cmd)
	}
	if err == nil || blameless(err) || toldToWait(err) {
		return err
	}
	return t.fail(ctx, attempt, err)
}
