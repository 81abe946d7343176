package managed

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/fastjson"
	"github.com/duly-go/duly/internal/processor"
)

const defaultCallTimeout = time.Minute

// A Translation calls another system for each item, which holds a V, until that
// answers with an A. System, Collect, Translate and OnExhausted are required.
type Translation[V, A any] struct {
	// System names the other system, for operators.
	System string
	// Collect has a handler for each type of event, of any stream, that puts items
	// on the list. Every handler of a type runs.
	Collect *dcb.Fold[Collector[V]]
	// Translate makes the call. An error or a panic costs an attempt, so return a
	// final "no" as an answer. A crash can repeat a call that worked: pass the
	// item's Key on. See also [NotBefore], [Permanent] and [automation.RetryAfter].
	Translate func(ctx context.Context, item Item[V]) (A, error)
	// OnAnswer, if set, may return a command, which is stored together with the
	// item's completion. If that fails, the answer is kept as JSON and only the
	// command is tried again. If it is rejected, or the attempts run out, the item is
	// parked for an operator: it is abandoned, and OnExhausted is not asked.
	OnAnswer func(item Item[V], answer A) dcb.Command
	// OnExhausted may return a command that tells the domain that no answer came.
	// Say [Silent] if nothing waits for one.
	OnExhausted func(item Item[V], lastError string) dcb.Command

	// Workers is how many calls of Translate may be in flight at once, up to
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
	// HandleTimeout cancels a call of Translate. The default is a minute.
	HandleTimeout time.Duration
	// HeartbeatInterval is the time between two sweeps. The default is a minute.
	HeartbeatInterval time.Duration
	// Backfill collects from the whole log, and not only from the first deployment
	// on, also with a handler that a later build adds. The first deployment
	// decides, for good.
	Backfill bool
}

func (x Translation[V, A]) plan(r *processor.Registry, name string) plan[V] {
	r.CheckName(fmt.Sprintf("the System that managed list %q calls", name), x.System)
	if x.Translate == nil {
		r.Mistake("managed list %q does nothing with its items: set Translate", name)
	}
	if x.OnExhausted == nil {
		r.Mistake("managed list %q does not say what happens when its attempts run out: "+
			"set OnExhausted, to managed.Silent[%s] if nothing does",
			name, reflect.TypeFor[V]())
	}
	if path, lost := lostInJSON(reflect.TypeFor[A](), map[reflect.Type]bool{}); lost && x.OnAnswer != nil {
		r.Mistake("managed list %q may have to keep an answer as JSON, which would lose %s%s: "+
			"answer with a type of exported, concrete fields",
			name, reflect.TypeFor[A](), path)
	}
	if err := fastjson.Check(reflect.TypeFor[A]()); err != nil && x.OnAnswer != nil {
		r.Mistake("managed list %q may have to keep an answer as JSON, but %s %w", name, reflect.TypeFor[A](), err)
	}
	caller := &caller[V, A]{Translation: x}
	return plan[V]{
		mappings: mappings[V]{collect: x.Collect}, act: caller.act, onExhausted: x.OnExhausted,
		workers: x.Workers, lane: x.Lane, rate: x.Rate, unsaved: &caller.unsaved,
		system: x.System, backfill: x.Backfill, maxAttempts: x.MaxAttempts, backoff: x.Backoff,
		heartbeat: x.HeartbeatInterval, timeout: cmp.Or(x.HandleTimeout, defaultCallTimeout),
	}.checked(r, name)
}
