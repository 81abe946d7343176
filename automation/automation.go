// Package automation works through to-do lists: events put items on a list, a
// handler acts on each, and the events it raises take the item off again.
//
// Delivery is at least once, so every effect takes a key from [Item.Key].
// Attempts, delays and dead letters are events that the list folds; nothing but
// pacing is kept anywhere else.
package automation

import (
	"context"
	"hash/fnv"
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

type declaration = processor.Declaration

// A FailureAction says what a failed item costs the rest of the list. All three
// try the item again, unless an event has taken it off the list.
type FailureAction int

const (
	// RetryItem ends the batch. The items behind wait for this one: those of its
	// lane, or all if the automation has no lanes.
	RetryItem FailureAction = iota
	// ContinueAndRetryItemLater lets the items behind go first. It gives up the
	// list's order, so it is for items that do not depend on each other.
	ContinueAndRetryItemLater
	// StopAutomation stops the automation on every instance until an operator
	// restarts it.
	StopAutomation
)

// An Automation handles the due items of a to-do list on the one instance that
// holds its lease: one at a time and in the list's order, unless it has Workers.
// Set its fields before the app is built.
type Automation[K ID, V any] struct {
	declaration
	// OnFailure decides what an error or a panic of the handler costs. It may write
	// events first, such as a deferral or a dead letter. If it is nil or fails
	// itself, the action is [RetryItem].
	//
	// The cause may be a failed write after an outside call that worked, so give
	// up on an item only for causes that say the call did not.
	OnFailure func(ctx context.Context, w *Writer, item Item[K, V], cause error) (FailureAction, error)
	// Workers is how many calls may be in flight at once, up to 100,000. With more
	// than one, the handler and OnFailure must be safe for concurrent use. The
	// default is 1.
	Workers int
	// Lane names the items that must not overlap or pass each other, such as those
	// of one account. Without it, Workers take items to be independent.
	//
	// It is given the value that the item was added with, and must be quick and
	// depend on nothing else. A list of your own must not change what it reads.
	Lane func(item Item[K, V]) string
	// Rate limits how often calls begin.
	Rate   Rate
	Pacing Pacing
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
func New[K ID, V any](
	name string, list TodoList[K, V], handle func(ctx context.Context, w *Writer, item Item[K, V]) error,
) *Automation[K, V] {
	a := &Automation[K, V]{name: name, list: list, handle: handle}
	a.declaration = processor.Declare(a.register)
	return a
}

func (a *Automation[K, V]) register(r *processor.Registry) {
	if a.list == nil || a.handle == nil {
		r.Mistake("automation %q lacks a to-do list or a handler: pass both to automation.New", a.name)
	}
	if a.Pacing.BatchSize < 0 || a.Pacing.IdlePollInterval < 0 || a.HandleTimeout < 0 {
		r.Mistake("automation %q has a negative BatchSize, IdlePollInterval or HandleTimeout: use 0 for the default", a.name)
	}
	spec := processor.Spec{Name: a.name, Kind: ops.Automation, Spread: a.Spread, Actions: []ops.Action{ops.Sweep}, Query: dcb.All()}
	if component, ok := a.list.(processor.Component); ok {
		spec.Query = nil
		for _, worker := range r.Add(component) {
			spec.Query = slices.Concat(spec.Query, worker.Query)
			spec.Settings = map[string]string{"list": worker.Name}
		}
	}
	config, shown := a.config(), inspector[K, V]{list: a.list, runtime: r.Runtime}
	// A list that embeds the ready-made one may have a Due of its own.
	if ready, ok := a.list.(*QueueList[K, V]); ok {
		config.List, config.Pure = itemloop.OverQueue(ready.entriesAt), true
	} else {
		shown.asked = asking(a.list)
		config.List, spec.Inspect = shown.asked, shown.inspect
	}
	spec.Items = shown.items
	itemloop.Define(r, spec, config)
}

// config has a value receiver, so that later changes to the fields do not reach the loop.
func (a Automation[K, V]) config() itemloop.Config[K, V] {
	config := itemloop.Config[K, V]{
		Workers: a.Workers, Rate: itemloop.Rate(a.Rate),
		BatchSize: a.Pacing.BatchSize, Poll: a.Pacing.IdlePollInterval, Backoff: a.Pacing.DelayBeforeNextBatch,
		Handle: func(ctx context.Context, call *itemloop.Call, item itemloop.Item[K, V]) error {
			ctx, done := call.Limit(ctx, a.HandleTimeout)
			defer done()
			return a.handle(ctx, (*Writer)(call), Item[K, V](item))
		},
	}
	if a.OnFailure != nil {
		config.OnFailure = func(ctx context.Context, call *itemloop.Call, item itemloop.Item[K, V], cause error) (itemloop.Action, error) {
			ctx, done := call.Limit(ctx, a.HandleTimeout)
			defer done()
			action, err := a.OnFailure(ctx, (*Writer)(call), Item[K, V](item), cause)
			return itemloop.Action(action), err
		}
	}
	if a.Lane != nil {
		config.Lane = func(item itemloop.Item[K, V]) string { return a.Lane(Item[K, V](item)) }
	}
	return config
}

// Partition assigns an id to one of count shares, numbered from 0, the same way
// in every release. To spread work over machines, give each share a list and an
// automation of its own. On one machine, Workers and Lane do better.
func Partition[S ~string](id S, count int) int {
	hash := fnv.New32a()
	hash.Write([]byte(id))
	return int(uint64(hash.Sum32()) % uint64(max(count, 1)))
}
