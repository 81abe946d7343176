package automation

import (
	"iter"
	"strings"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/itemloop"
)

// A Queue is the state of a ready-made to-do list; its fold calls the methods.
// Each costs O(log n), however many items wait. The zero Queue is empty.
//
// Items come in the order they were added. Those with a due time come in the
// order of that time, and go ahead of items that were added after them.
type Queue[K ID, V any] struct {
	entries itemloop.Queue[K, V, *entry[K, V]]
	added   uint64
	// cause is the event being folded.
	cause *dcb.Envelope
}

// An entry is shared between clones, so it is replaced and never changed.
type entry[K ID, V any] struct {
	id    K
	value V
	// original is the value that it was added with, once that has changed.
	original *V
	// origin is the adding event's id followed by its correlation id.
	origin   string
	idLength uint8
	position dcb.Position
	addedAt  int64
	place    itemloop.Place
}

// Add puts an item at the back, due at once. It keeps the id and the correlation
// id of the event being folded. If the id is on the list already, that item stays.
//
// It panics on an id that cannot be part of a key, such as an empty one, which
// stalls the list on that event until an operator skips it.
func (q *Queue[K, V]) Add(id K, value V) { q.AddAt(id, value, time.Time{}) }

// AddAt is [Queue.Add] for an item that is not due before the given time.
func (q *Queue[K, V]) AddAt(id K, value V, due time.Time) {
	if _, known := q.entries.Get(id); known {
		return
	}
	mustMakeKey(itemloop.IDText(id))
	q.added++
	e := entry[K, V]{id: id, value: value, place: itemloop.PlaceAt(q.added, due)}
	if cause := q.cause; cause != nil {
		// Copied, since the envelope's strings may keep a whole page of events alive.
		e.origin = strings.Clone(string(cause.ID) + dcb.Correlation.ID(cause))
		e.idLength, e.addedAt = uint8(len(cause.ID)), cause.Time.UnixNano()
	}
	q.put(e)
}

// Update changes an item's value, if it is on the list. The value is a copy by
// its Clone method if it has one, and otherwise by assignment; then replace a
// map or slice in it, rather than changing that in place.
func (q *Queue[K, V]) Update(id K, change func(*V)) {
	old, known := q.entries.Get(id)
	if !known {
		return
	}
	e := *old
	if e.original == nil {
		e.original = new(old.value)
	}
	if cloner, ok := any(&e.value).(interface{ Clone() V }); ok {
		e.value = cloner.Clone()
	}
	change(&e.value)
	q.put(e)
}

// Defer withholds an item until the given time, if it is on the list. The zero
// time makes it due at once.
func (q *Queue[K, V]) Defer(id K, until time.Time) {
	if old, known := q.entries.Get(id); known {
		e := *old
		e.place = itemloop.PlaceAt(e.place.Sequence, until)
		q.put(e)
	}
}

// Remove takes an item off the list, if it is on it.
func (q *Queue[K, V]) Remove(id K) { q.entries.Remove(id) }

// Get returns the item with the given id, and whether it is on the list.
func (q *Queue[K, V]) Get(id K) (Item[K, V], bool) {
	e, known := q.entries.Get(id)
	if !known {
		return Item[K, V]{}, false
	}
	return e.item(), true
}

// Len counts the items, due or not.
func (q *Queue[K, V]) Len() int { return q.entries.Len() }

// Clone returns an independent copy in O(1).
func (q *Queue[K, V]) Clone() Queue[K, V] {
	return Queue[K, V]{entries: q.entries.Clone(), added: q.added}
}

func (q *Queue[K, V]) put(e entry[K, V]) {
	if q.cause != nil {
		e.position = q.cause.Position
	}
	q.entries.Put(e.id, &e)
}

func (q *Queue[K, V]) due(now time.Time) iter.Seq[Item[K, V]] {
	return itemsOf(q.entries.Due(now, false))
}

func (q *Queue[K, V]) deferred(now time.Time) iter.Seq[Item[K, V]] {
	return itemsOf(q.entries.Deferred(now))
}

func itemsOf[K ID, V any](entries iter.Seq[*entry[K, V]]) iter.Seq[Item[K, V]] {
	return func(yield func(Item[K, V]) bool) {
		for e := range entries {
			if !yield(e.item()) {
				return
			}
		}
	}
}

func (e *entry[K, V]) item() Item[K, V] {
	item := Item[K, V]{
		ID: e.id, Value: e.value, Position: e.position, DueAt: e.place.DueAt(),
		Event: dcb.EventID(e.origin[:e.idLength]), CorrelationID: e.origin[e.idLength:],
	}
	if e.addedAt != 0 {
		item.AddedAt = time.Unix(0, e.addedAt).UTC()
	}
	return item
}

func (e *entry[K, V]) Place() itemloop.Place { return e.place }

func (e *entry[K, V]) Listed() itemloop.Listed[K, V] {
	return itemloop.Listed[K, V]{Item: itemloop.Item[K, V](e.item()), Original: e.original}
}
