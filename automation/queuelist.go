package automation

import (
	"context"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/internal/projector"
	"github.com/duly-go/duly/readmodel"
)

// A QueueList is the ready-made [TodoList]: a publishing read model over a
// [Queue]. It belongs to one app at a time. Embed it to filter what is due.
type QueueList[K ID, V any] struct {
	declaration
	// Snapshots, if set before the app is built, spare it most of the replay.
	Snapshots readmodel.Snapshots

	name    string
	binding processor.Binding[queueAt[K, V]]
}

// queueAt returns a published queue that has read the log up to a position.
type queueAt[K ID, V any] func(context.Context, dcb.Position) (*Queue[K, V], dcb.Position, error)

// holdsQueue is satisfied by a Queue, and by a struct that embeds one.
type holdsQueue[K ID, V any] interface {
	holds(K, V)
}

// holds has a value receiver so that K and V are inferred from a fold's state.
func (Queue[K, V]) holds(K, V) {}

func (q *Queue[K, V]) queue() *Queue[K, V] { return q }

func queueIn[K ID, V any, S holdsQueue[K, V]](state *S) *Queue[K, V] {
	return any(state).(interface{ queue() *Queue[K, V] }).queue()
}

// NewTodoList makes a to-do list of a fold over a [Queue]. To gather facts that
// come before an item, fold over a struct that embeds the Queue beside them, and
// give that struct a Clone method.
func NewTodoList[S holdsQueue[K, V], K ID, V any](name string, fold *dcb.Fold[S]) *QueueList[K, V] {
	list := &QueueList[K, V]{name: name}
	list.declaration = processor.Declare(func(r *processor.Registry) {
		var cause dcb.Envelope // one batch folds at a time
		source := projector.Source[S]{Name: name, Apply: func(state *S, record dcb.Record) error {
			q := queueIn[K, V](state)
			cause, q.cause = record.Envelope, &cause
			err := fold.Apply(state, record)
			q.cause = nil
			return err
		}}
		source.Snapshots = queueSnapshots[S, K, V](list.Snapshots)
		source.Query, source.QueryErr = fold.Query()
		projection := projector.New(r, source)
		list.binding.Bind(r, name, func(ctx context.Context, target dcb.Position) (*Queue[K, V], dcb.Position, error) {
			state, position, err := projection.At(ctx, target)
			return queueIn[K, V](&state), position, err
		})
	})
	return list
}

// Due implements [TodoList].
func (l *QueueList[K, V]) Due(ctx context.Context, request DueRequest) (Due[K, V], error) {
	q, position, err := l.at(ctx, request.Position)
	if err != nil {
		return Due[K, V]{}, err
	}
	return Due[K, V]{Items: q.due(request.Now), Position: position, Next: q.entries.NextDue(request.Now), Backlog: q.Len()}, nil
}

func (l *QueueList[K, V]) at(ctx context.Context, position dcb.Position) (*Queue[K, V], dcb.Position, error) {
	at, err := l.binding.Get(l.name)
	if err != nil {
		return nil, 0, err
	}
	return at(ctx, position)
}

func (l *QueueList[K, V]) entriesAt(ctx context.Context, position dcb.Position) (*itemloop.Queue[K, V, *entry[K, V]], dcb.Position, error) {
	q, position, err := l.at(ctx, position)
	if err != nil {
		return nil, 0, err
	}
	return &q.entries, position, nil
}
