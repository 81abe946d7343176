// Package automation works through to-do lists: events put items on a list, a
// handler acts on each, and the events it raises take the item off again.
//
// Delivery is at least once, so every effect takes a key from [Item.Key].
// Attempts, delays and dead letters are events that the list folds; nothing but
// pacing is kept anywhere else.
package automation

import (
	"cmp"
	"context"
	"hash/fnv"
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

type seam = processor.Seam

// A FailureAction says what a failed item costs the rest of the list. All three
// try the item again, unless an event has taken it off the list.
type FailureAction int

const (
	// RetryItem ends the batch. The items behind wait for this one.
	RetryItem FailureAction = iota
	// ContinueAndRetryItemLater lets the items behind go first. It gives up the
	// list's order, so it is for items that do not depend on each other.
	ContinueAndRetryItemLater
	// StopAutomation stops the automation on every instance until an operator
	// restarts it.
	StopAutomation
)

// Pacing sets an automation's tempo. A zero field takes its default.
type Pacing struct {
	// BatchSize bounds how many items are handled before the list is read again.
	// With 1, each item sees what the one before raised. The default is 50.
	BatchSize int
	// IdlePollInterval is how often an idle automation looks at its list, and how
	// long an item that was handled but stayed is left alone. Events and due times
	// wake it anyway. The default is 10 seconds.
	IdlePollInterval time.Duration
	// DelayBeforeNextBatch is the wait after the given number of failures in a
	// row, from 1. The default is Backoff(10*time.Second, 5*time.Minute).
	DelayBeforeNextBatch func(failures int, lastFailure error) time.Duration
}

// Backoff returns a delay that starts at first and doubles up to limit.
func Backoff(first, limit time.Duration) func(failures int, lastFailure error) time.Duration {
	return func(failures int, _ error) time.Duration { return processor.Doubling(first, limit, failures) }
}

func (p Pacing) withDefaults() Pacing {
	p.BatchSize = cmp.Or(p.BatchSize, 50)
	p.IdlePollInterval = cmp.Or(p.IdlePollInterval, 10*time.Second)
	if p.DelayBeforeNextBatch == nil {
		p.DelayBeforeNextBatch = Backoff(10*time.Second, 5*time.Minute)
	}
	return p
}

// An Automation handles the due items of a to-do list one at a time, in the
// list's order, on the one instance that holds its lease. Set its fields before
// the app is built.
type Automation[K ID, V any] struct {
	seam
	// OnFailure decides what an error or a panic of the handler costs. It may write
	// events first, such as a deferral or a dead letter. If it is nil or fails
	// itself, the action is [RetryItem].
	//
	// The cause may be a failed write after an outside call that worked, so give
	// up on an item only for causes that say the call did not.
	OnFailure func(ctx context.Context, w *Writer, item Item[K, V], cause error) (FailureAction, error)
	Pacing    Pacing
	// HandleTimeout, if set, cancels each call of the handler and of OnFailure
	// after this long.
	HandleTimeout time.Duration
	// Spread lets a cluster share this automation and the others so marked evenly
	// among its nodes. It is meant for partitions.
	Spread bool

	name   string
	list   TodoList[K, V]
	handle func(context.Context, *Writer, Item[K, V]) error
}

// New makes an automation. Adding it to an app adds its list too. The name keys
// its lease and its instructions.
func New[K ID, V any](name string, list TodoList[K, V], handle func(ctx context.Context, w *Writer, item Item[K, V]) error) *Automation[K, V] {
	a := &Automation[K, V]{name: name, list: list, handle: handle}
	a.seam = processor.NewSeam(a.register)
	return a
}

func (a *Automation[K, V]) register(r *processor.Registry) {
	if a.list == nil || a.handle == nil {
		r.Mistake("automation %q lacks a to-do list or a handler: pass both to automation.New", a.name)
	}
	if a.Pacing.BatchSize < 0 || a.Pacing.IdlePollInterval < 0 || a.HandleTimeout < 0 {
		r.Mistake("automation %q has a negative BatchSize, IdlePollInterval or HandleTimeout: use 0 for the default", a.name)
	}
	l := &loop[K, V]{Automation: *a, runtime: r.Runtime}
	l.Pacing = l.Pacing.withDefaults()
	spec := processor.Spec{
		Name: a.name, Kind: ops.Automation, Leased: true, Spread: a.Spread, Actions: []ops.Action{ops.Sweep},
		Step: l.step, Redeliver: l.redeliver, Inspect: l.inspect, Items: l.items,
	}
	if component, ok := a.list.(processor.Component); ok {
		for _, worker := range r.Add(component) {
			spec.Query = slices.Concat(spec.Query, worker.Query)
			spec.Settings = map[string]string{"list": worker.Name}
		}
	} else {
		spec.Query = dcb.All()
	}
	l.worker = r.Define(spec)
}

// Partition assigns an id to one of count shares, numbered from 0, the same way
// in every release. To work in parallel, give each share a list and an
// automation of its own: order holds within one automation only.
func Partition[S ~string](id S, count int) int {
	hash := fnv.New32a()
	hash.Write([]byte(id))
	return int(uint64(hash.Sum32()) % uint64(max(count, 1)))
}
