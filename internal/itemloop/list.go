package itemloop

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// A Listed is an item with its place in the list's order.
type Listed[K ID, V any] struct {
	Item[K, V]
	// Original is the value that the item was added with, if that has changed.
	Original *V

	sequence uint64
	// timed says that the item is ordered by its DueAt.
	timed bool
}

// A List is what a [Loop] works through: see [OverQueue] and [Asking]. It serves
// one loop.
type List[K ID, V any] interface {
	read(ctx context.Context, request reading) (view[K, V], error)
	// withdrawn reports whether the list, as of a position, has removed or
	// deferred an item that was picked from it. Any goroutine may ask.
	withdrawn(ctx context.Context, item *Item[K, V], position dcb.Position, now time.Time) (bool, error)
	// inspect fills in the backlog. Any goroutine may ask.
	inspect(status *ops.Status, now time.Time, timedFirst bool)
}

// A reading asks a list for a view.
type reading struct {
	position dcb.Position
	now      time.Time
	// limit is for a list that can only show its front.
	limit int
	// anew says that the reader has forgotten all earlier views.
	anew bool
	// deferred asks for the timed items that are not due yet as well.
	deferred bool
}

// A view is a list at one moment.
type view[K ID, V any] struct {
	position dcb.Position
	// next is when the first deferred item falls due, or zero.
	next time.Time
	// anew says that anything may have changed since the last view, and partial
	// that more items may be due than this one shows.
	anew, partial bool
	// changed are the items that changed since the last view, and the timed ones
	// that no view has named yet.
	changed []K
	get     func(K) (Listed[K, V], bool)
	// from returns the first item without a due time from a sequence on.
	from func(sequence uint64) (Listed[K, V], bool)
}

// WaitingSince returns when a due item began to wait.
func (i Item[K, V]) WaitingSince() time.Time {
	if i.DueAt.After(i.AddedAt) {
		return i.DueAt
	}
	return i.AddedAt
}

// OverQueue makes a list of the queue that at returns once it has read the log
// up to a position. Reading it costs only what has changed.
func OverQueue[K ID, V any, E Entry[K, V]](at func(context.Context, dcb.Position) (*Queue[K, V, E], dcb.Position, error)) List[K, V] {
	return &queueList[K, V, E]{at: at}
}

type queueList[K ID, V any, E Entry[K, V]] struct {
	at func(context.Context, dcb.Position) (*Queue[K, V, E], dcb.Position, error)

	// Only the stepping goroutine touches these. The last view went up to them.
	lastChange *change[K]
	nextSlot   string
}

func (l *queueList[K, V, E]) read(ctx context.Context, request reading) (view[K, V], error) {
	q, position, err := l.at(ctx, request.position)
	if err != nil {
		return view[K, V]{}, err
	}
	v := view[K, V]{position: position, next: q.NextDue(request.now), get: q.listed, from: q.listedFrom}
	changed, known := q.changes.since(l.lastChange)
	end := slotAfter(request.now)
	if request.deferred {
		end = "\xff\xff\xff\xff\xff\xff"
	}
	// A clock that was set back makes due items deferred again.
	v.anew = request.anew || !known || end < l.nextSlot
	if v.anew {
		changed, l.nextSlot = nil, ""
	}
	for slot, e := range q.timed.From(l.nextSlot) {
		if slot >= end {
			break
		}
		changed = append(changed, e.Listed().ID)
	}
	v.changed, l.lastChange, l.nextSlot = changed, q.changes.newer, end
	return v, nil
}

func (q *Queue[K, V, E]) listed(id K) (Listed[K, V], bool) {
	e, ok := q.Get(id)
	if !ok {
		return Listed[K, V]{}, false
	}
	listed, place := e.Listed(), e.Place()
	listed.sequence, listed.timed = place.Sequence, place.Slot != ""
	return listed, true
}

func (q *Queue[K, V, E]) listedFrom(first uint64) (Listed[K, V], bool) {
	for sequence, e := range q.untimed.From(first) {
		listed := e.Listed()
		listed.sequence = sequence
		return listed, true
	}
	return Listed[K, V]{}, false
}

func (l *queueList[K, V, E]) withdrawn(ctx context.Context, item *Item[K, V], position dcb.Position, now time.Time) (bool, error) {
	q, _, err := l.at(ctx, position)
	if err != nil {
		return false, err
	}
	current, ok := q.listed(item.ID)
	return !ok || current.Event != item.Event || current.DueAt.After(now), nil
}

func (l *queueList[K, V, E]) inspect(status *ops.Status, now time.Time, timedFirst bool) {
	// Position 0 is there at once, so this never waits.
	q, _, err := l.at(context.Background(), 0)
	if err != nil {
		return
	}
	status.Backlog = q.Len()
	for first := range q.Due(now, timedFirst) {
		status.BacklogSince = first.Listed().WaitingSince()
		return
	}
}

// A Front is what a list that is asked says of itself.
type Front[K ID, V any] struct {
	// Items are the first due ones, in the order to handle them.
	Items    []Item[K, V]
	Position dcb.Position
	// Next is when the next waiting item falls due, or zero.
	Next    time.Time
	Backlog int
}

// shownItems bounds the front that is kept for operators.
const shownItems = 100

// An AskedList is a list that can only be asked for its front.
type AskedList[K ID, V any] struct {
	ask  func(ctx context.Context, position dcb.Position, now time.Time, limit int) (Front[K, V], error)
	last atomic.Pointer[Front[K, V]]
}

// Asking makes a list of a function that returns up to limit due items, as of
// the position or later.
func Asking[K ID, V any](
	ask func(ctx context.Context, position dcb.Position, now time.Time, limit int) (Front[K, V], error),
) *AskedList[K, V] {
	list := &AskedList[K, V]{ask: ask}
	list.last.Store(&Front[K, V]{})
	return list
}

// Last returns the first items of the last answer.
func (l *AskedList[K, V]) Last() []Item[K, V] { return l.last.Load().Items }

func (l *AskedList[K, V]) read(ctx context.Context, request reading) (view[K, V], error) {
	front, err := l.ask(ctx, request.position, request.now, request.limit)
	if err != nil {
		return view[K, V]{}, err
	}
	items := front.Items
	l.last.Store(&Front[K, V]{Items: slices.Clone(items[:min(len(items), shownItems)]), Backlog: front.Backlog})
	index := make(map[K]uint64, len(items))
	for i := range slices.Backward(items) {
		index[items[i].ID] = uint64(i)
	}
	from := func(i uint64) (Listed[K, V], bool) {
		if i >= uint64(len(items)) {
			return Listed[K, V]{}, false
		}
		return Listed[K, V]{Item: items[i], sequence: i}, true
	}
	get := func(id K) (Listed[K, V], bool) {
		if i, ok := index[id]; ok {
			return from(i)
		}
		return Listed[K, V]{}, false
	}
	return view[K, V]{
		position: front.Position,
		next:     front.Next,
		anew:     true,
		partial:  len(items) >= request.limit,
		get:      get,
		from:     from,
	}, nil
}

// withdrawn does not ask, since an answer may cost a call to another system.
func (*AskedList[K, V]) withdrawn(context.Context, *Item[K, V], dcb.Position, time.Time) (bool, error) {
	return false, nil
}

func (l *AskedList[K, V]) inspect(status *ops.Status, _ time.Time, _ bool) {
	front := l.last.Load()
	status.Backlog = front.Backlog
	if len(front.Items) > 0 {
		status.BacklogSince = front.Items[0].WaitingSince()
	}
}
