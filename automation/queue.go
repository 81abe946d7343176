package automation

import (
	"iter"
	"strings"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/readmodel"
)

// A Queue is the state of a ready-made to-do list; its fold calls the methods.
// Each costs O(log n), however many items wait. The zero Queue is empty.
//
// Items come in the order they were added. Those with a due time come in the
// order of that time, and go ahead of items that were added after them.
type Queue[K ID, V any] struct {
	byID  readmodel.Map[K, *entry[K, V]]
	ready readmodel.Map[uint64, *entry[K, V]]
	timed readmodel.Map[string, *entry[K, V]]
	added uint64
	// cause is the event being folded.
	cause *dcb.Envelope
}

// An entry is shared between clones, so it is replaced and never changed.
type entry[K ID, V any] struct {
	id    K
	value V
	// origin is the adding event's id followed by its correlation id.
	origin   string
	idLength uint8
	sequence uint64
	position dcb.Position
	addedAt  int64
	// slot is the entry's key among the timed ones, or empty.
	slot string
}

// Add puts an item at the back, due at once. It keeps the id and the correlation
// id of the event being folded. If the id is on the list already, that item stays.
//
// It panics on an id that cannot be part of a key, such as an empty one, which
// stalls the list on that event until an operator skips it.
func (q *Queue[K, V]) Add(id K, value V) { q.AddAt(id, value, time.Time{}) }

// AddAt is [Queue.Add] for an item that is not due before the given time.
func (q *Queue[K, V]) AddAt(id K, value V, due time.Time) {
	if _, known := q.byID.Get(id); known {
		return
	}
	mustMakeKey(idText(id))
	q.added++
	e := entry[K, V]{id: id, value: value, sequence: q.added, slot: slotAt(due, q.added)}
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
	old, known := q.byID.Get(id)
	if !known {
		return
	}
	e := *old
	if cloner, ok := any(&e.value).(interface{ Clone() V }); ok {
		e.value = cloner.Clone()
	}
	change(&e.value)
	q.put(e)
}

// Defer withholds an item until the given time, if it is on the list. The zero
// time makes it due at once.
func (q *Queue[K, V]) Defer(id K, until time.Time) {
	if old, known := q.byID.Get(id); known {
		q.unlink(old)
		e := *old
		e.slot = slotAt(until, e.sequence)
		q.put(e)
	}
}

// Remove takes an item off the list, if it is on it.
func (q *Queue[K, V]) Remove(id K) {
	if old, known := q.byID.Get(id); known {
		q.unlink(old)
		q.byID.Delete(id)
	}
}

// Get returns the item with the given id, and whether it is on the list.
func (q *Queue[K, V]) Get(id K) (Item[K, V], bool) {
	e, known := q.byID.Get(id)
	if !known {
		return Item[K, V]{}, false
	}
	return e.item(), true
}

// Len counts the items, due or not.
func (q *Queue[K, V]) Len() int { return q.byID.Len() }

// Clone returns an independent copy in O(1).
func (q *Queue[K, V]) Clone() Queue[K, V] {
	return Queue[K, V]{byID: q.byID.Clone(), ready: q.ready.Clone(), timed: q.timed.Clone(), added: q.added}
}

func (q *Queue[K, V]) put(e entry[K, V]) {
	if q.cause != nil {
		e.position = q.cause.Position
	}
	q.byID.Set(e.id, &e)
	if e.slot == "" {
		q.ready.Set(e.sequence, &e)
	} else {
		q.timed.Set(e.slot, &e)
	}
}

func (q *Queue[K, V]) unlink(e *entry[K, V]) {
	if e.slot == "" {
		q.ready.Delete(e.sequence)
	} else {
		q.timed.Delete(e.slot)
	}
}

// due merges the ready items with the timed ones whose time has come.
func (q *Queue[K, V]) due(now time.Time) iter.Seq[Item[K, V]] {
	return func(yield func(Item[K, V]) bool) {
		unseen := uint64(0)
		readyBefore := func(sequence uint64) bool {
			for _, e := range q.ready.From(unseen) {
				if e.sequence > sequence {
					break
				}
				if unseen = e.sequence + 1; !yield(e.item()) {
					return false
				}
			}
			return true
		}
		future := slotAfter(now)
		for slot, e := range q.timed.All() {
			if slot >= future {
				break
			}
			if !readyBefore(e.sequence) || !yield(e.item()) {
				return
			}
		}
		readyBefore(q.added)
	}
}

// deferred yields the items that are not due yet, soonest first.
func (q *Queue[K, V]) deferred(now time.Time) iter.Seq[Item[K, V]] {
	return func(yield func(Item[K, V]) bool) {
		for _, e := range q.timed.From(slotAfter(now)) {
			if !yield(e.item()) {
				return
			}
		}
	}
}

func (e *entry[K, V]) item() Item[K, V] {
	item := Item[K, V]{
		ID: e.id, Value: e.value, Position: e.position,
		Event: dcb.EventID(e.origin[:e.idLength]), CorrelationID: e.origin[e.idLength:],
	}
	if e.addedAt != 0 {
		item.AddedAt = time.Unix(0, e.addedAt).UTC()
	}
	item.DueAt = dueOf(e.slot)
	return item
}
