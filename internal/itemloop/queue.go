package itemloop

import (
	"iter"
	"time"

	"github.com/duly-go/duly/readmodel"
)

// An Entry is what a [Queue] holds for an item. Clones of the queue share it, so
// it is replaced and never changed.
type Entry[K ID, V any] interface {
	Place() Place
	Listed() Listed[K, V]
}

// A Queue keeps entries by id, by sequence and by due time. Each operation costs
// O(log n), and a clone O(1). The zero Queue is empty.
type Queue[K ID, V any, E Entry[K, V]] struct {
	byID    readmodel.Map[K, E]
	untimed readmodel.Map[uint64, E]
	timed   readmodel.Map[string, E]
	changes changeLog[K]
}

// Clone returns an independent copy.
func (q *Queue[K, V, E]) Clone() Queue[K, V, E] {
	return Queue[K, V, E]{byID: q.byID.Clone(), untimed: q.untimed.Clone(), timed: q.timed.Clone(), changes: q.changes}
}

// Len counts the entries, due or not.
func (q *Queue[K, V, E]) Len() int { return q.byID.Len() }

// Get returns the entry of an item, and whether there is one.
func (q *Queue[K, V, E]) Get(id K) (E, bool) { return q.byID.Get(id) }

// All yields the entries by id.
func (q *Queue[K, V, E]) All() iter.Seq2[K, E] { return q.byID.All() }

// Put adds an entry, or replaces that of the same item.
func (q *Queue[K, V, E]) Put(id K, e E) {
	place := e.Place()
	if old, known := q.byID.Get(id); known && old.Place() != place {
		q.unlink(old.Place())
	}
	q.byID.Set(id, e)
	if place.Slot == "" {
		q.untimed.Set(place.Sequence, e)
	} else {
		q.timed.Set(place.Slot, e)
	}
	q.changes.add(id, q.Len())
}

// Remove takes an item off, if it is there.
func (q *Queue[K, V, E]) Remove(id K) {
	if old, known := q.byID.Get(id); known {
		q.unlink(old.Place())
		q.byID.Delete(id)
		q.changes.add(id, q.Len())
	}
}

func (q *Queue[K, V, E]) unlink(place Place) {
	if place.Slot == "" {
		q.untimed.Delete(place.Sequence)
	} else {
		q.timed.Delete(place.Slot)
	}
}

// Due yields the due entries. Those with a due time come in the order of that
// time, ahead of the entries that were added after them, or with timedFirst
// ahead of all.
func (q *Queue[K, V, E]) Due(now time.Time, timedFirst bool) iter.Seq[E] {
	return func(yield func(E) bool) {
		unseen := uint64(0)
		untimedBefore := func(end uint64) bool {
			for sequence, e := range q.untimed.From(unseen) {
				if sequence >= end {
					break
				}
				unseen = sequence + 1
				if !yield(e) {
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
			if !timedFirst && !untimedBefore(e.Place().Sequence) || !yield(e) {
				return
			}
		}
		untimedBefore(^uint64(0))
	}
}

// Deferred yields the entries that are not due yet, soonest first.
func (q *Queue[K, V, E]) Deferred(now time.Time) iter.Seq[E] {
	return func(yield func(E) bool) {
		for _, e := range q.timed.From(slotAfter(now)) {
			if !yield(e) {
				return
			}
		}
	}
}

// NextDue returns when the first deferred entry falls due, or zero.
func (q *Queue[K, V, E]) NextDue(now time.Time) time.Time {
	for e := range q.Deferred(now) {
		return e.Place().DueAt()
	}
	return time.Time{}
}

// A changeLog names the items that changed last, so that a reader need not look
// at the others again. It never changes what it has linked, so clones share it.
//
// It forgets in proportion to the queue's size: a reader that falls behind reads
// everything anew, at a bounded cost for each change that it missed.
type changeLog[K ID] struct {
	newer, older *change[K]
	// count is the length of newer.
	count int
}

type change[K ID] struct {
	id     K
	before *change[K]
}

func (l *changeLog[K]) add(id K, size int) {
	if l.count >= max(256, size/16) {
		*l = changeLog[K]{older: l.newer}
	}
	l.newer = &change[K]{id: id, before: l.newer}
	l.count++
}

// since returns the items that changed after the given change, unless the log
// does not reach back to that or is of another queue.
func (l *changeLog[K]) since(last *change[K]) (ids []K, known bool) {
	for _, c := range [...]*change[K]{l.newer, l.older} {
		for ; c != nil; c = c.before {
			if c == last {
				return ids, true
			}
			ids = append(ids, c.id)
		}
	}
	return nil, false
}
