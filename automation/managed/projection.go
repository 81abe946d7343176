package managed

import (
	"context"
	"slices"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/internal/projector"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel"
)

// A projectedList is a list's rows in one app. Every instance keeps one, whether or not
// it holds the lease.
type projectedList[V any] struct {
	history[V]
	runtime    *processor.Runtime
	projection *projector.Projection[listState[V]]
}

func newProjectedList[V any](r *processor.Registry, name string, p plan[V], snapshots readmodel.Snapshots) *projectedList[V] {
	p.context = Context{App: r.App, Environment: r.Environment, List: name}
	sources, err := p.query()
	h := history[V]{mappings: p.mappings, name: name, maxAttempts: p.maxAttempts, store: r.Store, sources: sources}
	own := systemEvents(ops.Processor.Tag(name), listStarted{}.EventType(), listExtended{}.EventType(), ops.Instruction{}.EventType(),
		itemAttempted, itemAnswered, itemFailed, itemCompleted, itemAbandoned, itemResolvedEarly)
	f := &listFold[V]{history: h}
	return &projectedList[V]{history: h, runtime: r.Runtime, projection: projector.New(r, projector.Source[listState[V]]{
		Name: name, Serves: ops.ManagedList, Query: slices.Concat(sources, dcb.Query{own}), QueryErr: err,
		Seek: f.seek, Prepare: f.prepare, Apply: f.apply, Snapshots: h.snapshots(snapshots),
	})}
}

func (l *projectedList[V]) call(key idempotency.Key) command.Call {
	return command.Call{Options: dcb.Options{Key: &key, Actor: l.name, Channel: string(ops.Automation)}}
}

// callFor is for an outcome that is stored outside its item's own call.
func (l *projectedList[V]) callFor(e *entry[V], o outcome) command.Call {
	call := l.call(o.key())
	call.CausedBy, call.CorrelationID = e.origin.Event, e.origin.CorrelationID
	return call
}

// itemOf returns what is known of an item apart from any attempt.
func (l *projectedList[V]) itemOf(e *entry[V]) Item[V] {
	return Item[V]{
		ID: e.id, Value: e.value, Key: idempotency.NewKey(l.name, e.ref).At(string(e.keyEvent())),
		MaxAttempts: e.maxAttempts, AddedAt: e.origin.Time, Context: l.context,
	}
}

func (l *projectedList[V]) queueAt(ctx context.Context, target dcb.Position) (*queue[V], dcb.Position, error) {
	b, position, err := l.projection.At(ctx, target)
	return &b.queue, position, err
}

// published returns an item of the newest state if it is open, and the reason if
// it is to be cancelled.
func (l *projectedList[V]) published(ref string) (e *entry[V], cancelling string) {
	b, _ := l.projection.State()
	cancelling, _ = b.cancelling.Get(ref)
	return b.open(ref), cancelling
}

// cancelReason is empty unless this instance has seen that the item is to be cancelled.
func (l *projectedList[V]) cancelReason(ctx context.Context, ref string) string {
	b, _, _ := l.projection.At(ctx, l.runtime.Feed.Head()) // without a state, the next step cancels it
	reason, _ := b.cancelling.Get(ref)
	return reason
}

// current returns the state as of this instance's copy of the log.
func (l *projectedList[V]) current(ctx context.Context) (listState[V], dcb.Position, error) {
	head, err := l.runtime.Store.Wait(ctx, -1)
	if err != nil {
		return listState[V]{}, 0, err
	}
	return l.projection.At(ctx, head)
}

// lookUp returns an item, open or closed, or nil if it was never collected.
func (l *projectedList[V]) lookUp(ctx context.Context, id string) (*entry[V], error) {
	b, position, err := l.current(ctx)
	if err != nil || !b.started || checkID(id) != nil {
		return nil, err
	}
	ref := refOf(id)
	e := b.get(ref)
	if e == nil {
		closed, err := l.lastClosings(ctx, []string{ref}, position)
		e = closed[ref]
		if err != nil || e == nil || !e.wasCollected() {
			return nil, err
		}
		e.id = id
		return e, l.restoreValues(ctx, e)
	}
	if !e.wasCollected() {
		return nil, nil
	}
	return e, nil
}

// outcomeOf returns the event that takes an item one step on, to the given progress.
func (l *projectedList[V]) outcomeOf(kind string, e *entry[V], next progress) outcome {
	o := outcome{kind: kind, List: l.name, Ref: e.ref, progress: next, MaxAttempts: e.maxAttempts}
	o.Revision = e.Revision
	if !o.repeatsCall() {
		o.Revision++
	}
	if kind == itemCompleted || kind == itemAbandoned {
		o.Origin = e.origin
	}
	return o
}

// An ownCommand raises one of the list's own events.
type ownCommand struct {
	name  string
	event dcb.Payload
	// check, if set, may refuse each time the command is decided.
	check func(context.Context) error
}

func (c ownCommand) CommandName() string { return c.name }

func (c ownCommand) Execute(ctx context.Context, d *dcb.Decision) error {
	if c.check != nil {
		if err := c.check(ctx); err != nil {
			return err
		}
	}
	d.Raise(c.event)
	return nil
}
