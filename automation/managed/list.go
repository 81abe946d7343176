// Package managed keeps to-do lists whose attempts, delays and dead letters Duly
// records, so that the common cases need no retry events of their own.
//
// An [Automation] turns each item into a command and waits for the event that
// resolves it. A [Translation] calls another system for each item, and may turn
// the answer into a command. [New] makes a [List] of either.
//
// Every outcome is an event of the system stream, stored in the transaction of
// the command it goes with. Only open items are held in memory; the log's
// indexes answer for the rest. Items are independent of each other: one that
// fails or waits holds up no other, unless both are in one lane.
package managed

import (
	"context"

	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/readmodel"
)

type declaration = processor.Declaration

// A Definition is an [Automation] or a [Translation] whose items hold a V.
type Definition[V any] interface {
	// plan notes the definition's mistakes, and says how its list works.
	plan(r *processor.Registry, name string) plan[V]
}

// Named here, since linters do not follow a call through a generic interface.
var _, _ = Automation[int].plan, Translation[int, int].plan

// A List is a managed to-do list together with the processor that works through
// it. Add it to an app in a feature. It belongs to one app at a time.
type List[V any] struct {
	declaration
	// Snapshots, if set before the app is built, spare it most of the replay. A V
	// must then come back whole from JSON.
	Snapshots readmodel.Snapshots

	name    string
	binding processor.Binding[*projectedList[V]]
}

// New makes a list. The name keys its history, its lease and the keys that it
// hands out: a new name is a new list, which starts from then on.
func New[V any](name string, definition Definition[V]) *List[V] {
	list := &List[V]{name: name}
	list.declaration = processor.Declare(func(r *processor.Registry) {
		if definition == nil {
			r.Mistake("managed list %q has no definition: pass a managed.Automation or a managed.Translation", name)
			return
		}
		p := definition.plan(r, name)
		l := newProjectedList(r, name, p, list.Snapshots)
		list.binding.Bind(r, name, l)
		defineRunner(r, l, p)
	})
	return list
}

// Row returns the row of one item, and whether that was ever collected. Like
// [List.Rows] it answers from this instance's copy of the log, and with an error
// while the list is stalled on an event.
func (l *List[V]) Row(ctx context.Context, id string) (row Row[V], found bool, err error) {
	list, err := l.binding.Get(l.name)
	if err != nil {
		return row, false, err
	}
	return list.row(ctx, id)
}

// Rows returns a page of rows: the open ones in the order they were collected,
// then the closed ones, newest first. A row that changes
// between two pages may be left out.
func (l *List[V]) Rows(ctx context.Context, request RowsRequest) (Page[V], error) {
	list, err := l.binding.Get(l.name)
	if err != nil {
		return Page[V]{}, err
	}
	return list.rows(ctx, request)
}
