package managed

import (
	"cmp"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/readmodel"
)

// An entry is an item. States share entries, so one is replaced and never changed.
type entry[V any] struct {
	collected[V]
	// origin is zero for an id that was resolved before it was collected.
	origin origin
	// progress is shared too, by all the items without any: change it through edit.
	*progress
	status Status
	// maxAttempts is this build's, or for a closed item that of the build that closed it.
	maxAttempts int
	// unmapped says that the value is lost: the mappings no longer collect the id.
	unmapped bool

	place itemloop.Place
	// position is that of the last event that changed the entry.
	position dcb.Position
}

var noProgress = &progress{}

// edit gives the entry a progress of its own, and returns that.
func (e *entry[V]) edit() *progress {
	e.progress = new(*e.progress)
	return e.progress
}

func (e *entry[V]) wasCollected() bool { return e.origin.Event != "" }

func (e *entry[V]) keyEvent() dcb.EventID { return cmp.Or(e.KeyEvent, e.origin.Event) }

// shownStatus tells a cancelled item from an abandoned one, which it otherwise is.
func (e *entry[V]) shownStatus() Status {
	if e.status == Abandoned && e.Cancelled {
		return Cancelled
	}
	return e.status
}

func (e *entry[V]) row() Row[V] {
	return Row[V]{
		ID: e.id, Value: e.value, Status: e.shownStatus(), Event: e.origin.Event, CorrelationID: e.origin.CorrelationID,
		AddedAt: e.origin.Time, ProcessedAt: e.ProcessedAt, CompletedAt: e.CompletedAt, DueAt: e.DueAt,
		Attempts: e.Attempts, MaxAttempts: e.maxAttempts, LastError: e.LastError, Answered: e.Answer != nil,
	}
}

// A loopItem is an item as the loop sees it: its id is the item's ref.
type loopItem[V any] = itemloop.Item[string, *entry[V]]

func (e *entry[V]) Place() itemloop.Place { return e.place }

func (e *entry[V]) Listed() itemloop.Listed[string, *entry[V]] {
	return itemloop.Listed[string, *entry[V]]{Item: loopItem[V]{
		ID: e.ref, Value: e, Event: e.origin.Event, CorrelationID: e.origin.CorrelationID,
		Position: e.position, AddedAt: e.origin.Time, DueAt: e.DueAt,
	}}
}

type queue[V any] = itemloop.Queue[string, *entry[V], *entry[V]]

// A listState is the part of a list that is held in memory: the open items, and the
// resolved ones until the log says so under their own tag.
type listState[V any] struct {
	// started says that the fold knows where the list begins.
	started bool
	// scope selects the events that are collected by now. States share it.
	scope dcb.Query
	added uint64
	// abandoned counts the closed items that wait for a retry.
	abandoned int

	// Each entry is in ordered by its sequence, and in queue or resolved by its ref.
	ordered  readmodel.Map[uint64, *entry[V]]
	queue    queue[V]
	resolved readmodel.Map[string, *entry[V]]
	// resolvedInOrder has the same entries as resolved, by sequence.
	resolvedInOrder readmodel.Map[uint64, *entry[V]]
	// cancelling has the reason for each open item that an operator wants cancelled.
	cancelling readmodel.Map[string, string]
	// uncollected are the open items that another build began and this one has not
	// collected. An event that names one takes its work up where it stands.
	uncollected readmodel.Map[string, *entry[V]]
}

// Clone returns an independent copy in O(1).
func (b *listState[V]) Clone() listState[V] {
	c := *b
	c.ordered, c.queue, c.resolved = b.ordered.Clone(), b.queue.Clone(), b.resolved.Clone()
	c.resolvedInOrder, c.cancelling, c.uncollected = b.resolvedInOrder.Clone(), b.cancelling.Clone(), b.uncollected.Clone()
	return c
}

// get returns nil for an item that is not in memory.
func (b *listState[V]) get(ref string) *entry[V] {
	if e := b.open(ref); e != nil {
		return e
	}
	e, _ := b.resolved.Get(ref)
	return e
}

// open returns nil for an item that needs no work.
func (b *listState[V]) open(ref string) *entry[V] {
	e, _ := b.queue.Get(ref)
	return e
}

// put adds an entry at the back, or replaces it in its place.
func (b *listState[V]) put(e entry[V], position dcb.Position) {
	if old := b.get(e.ref); old != nil {
		e.place.Sequence = old.place.Sequence
	} else {
		b.uncollected.Delete(e.ref)
		b.added++
		e.place.Sequence = b.added
	}
	e.position = position
	b.link(&e)
}

func (b *listState[V]) link(e *entry[V]) {
	e.place = itemloop.PlaceAt(e.place.Sequence, e.DueAt)
	b.ordered.Set(e.place.Sequence, e)
	if e.status == Completed {
		b.queue.Remove(e.ref)
		b.cancelling.Delete(e.ref)
		b.resolved.Set(e.ref, e)
		b.resolvedInOrder.Set(e.place.Sequence, e)
	} else {
		b.queue.Put(e.ref, e)
	}
}

func (b *listState[V]) remove(e *entry[V]) {
	b.ordered.Delete(e.place.Sequence)
	b.queue.Remove(e.ref)
	b.resolved.Delete(e.ref)
	b.resolvedInOrder.Delete(e.place.Sequence)
	b.cancelling.Delete(e.ref)
}
