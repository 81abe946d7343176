package managed

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/readmodel"
)

// An entry is an item. Boards share entries, so one is replaced and never changed.
type entry[V any] struct {
	collected[V]
	// origin is zero for an id that was resolved before it was collected.
	origin origin
	progress
	status Status
	// maxAttempts is this build's, or for a closed item that of the build that closed it.
	maxAttempts int
	// unmapped says that the value is lost: the mappings no longer collect the id.
	unmapped bool

	sequence uint64
	// position is that of the last event that changed the entry.
	position dcb.Position
	// slot is the entry's key among the timed ones, or empty.
	slot string
}

func (e *entry[V]) wasCollected() bool { return e.origin.Event != "" }

func (e *entry[V]) keyEvent() dcb.EventID { return cmp.Or(e.KeyEvent, e.origin.Event) }

func (e *entry[V]) row() Row[V] {
	return Row[V]{
		ID: e.id, Value: e.value, Status: e.status, Event: e.origin.Event, CorrelationID: e.origin.CorrelationID,
		AddedAt: e.origin.Time, ProcessedAt: e.ProcessedAt, CompletedAt: e.CompletedAt, DueAt: e.DueAt,
		Attempts: e.Attempts, MaxAttempts: e.maxAttempts, LastError: e.LastError, Answered: e.Answer != nil,
	}
}

// A board is the part of a list that is held in memory: the open items, and the
// resolved ones until the log says so under their own tag.
type board[V any] struct {
	// started says that the fold knows where the list begins.
	started bool
	// scope selects the events that are collected by now. Boards share it.
	scope   dcb.Query
	added   uint64
	byRef   readmodel.Map[string, *entry[V]]
	ordered readmodel.Map[uint64, *entry[V]]
	// Each entry is in one of these three.
	ready    readmodel.Map[uint64, *entry[V]]
	timed    readmodel.Map[string, *entry[V]]
	resolved readmodel.Map[uint64, *entry[V]]
	// strays are the open items that another build began and this one has not
	// collected. An event that names one takes its work up where it stands.
	strays readmodel.Map[string, *entry[V]]
}

// Clone returns an independent copy in O(1).
func (b *board[V]) Clone() board[V] {
	return board[V]{
		started: b.started, scope: b.scope, added: b.added, byRef: b.byRef.Clone(), ordered: b.ordered.Clone(),
		ready: b.ready.Clone(), timed: b.timed.Clone(), resolved: b.resolved.Clone(), strays: b.strays.Clone(),
	}
}

// get returns nil for an item that is not on the board.
func (b *board[V]) get(ref string) *entry[V] {
	e, _ := b.byRef.Get(ref)
	return e
}

// open returns nil for an item that needs no work.
func (b *board[V]) open(ref string) *entry[V] {
	if e := b.get(ref); e != nil && e.status != Completed {
		return e
	}
	return nil
}

func (b *board[V]) backlog() int { return b.ready.Len() + b.timed.Len() }

// put adds an entry at the back, or replaces it in its place.
func (b *board[V]) put(e entry[V], position dcb.Position) {
	if old := b.get(e.ref); old != nil {
		b.unlink(old)
		e.sequence = old.sequence
	} else {
		b.strays.Delete(e.ref)
		b.added++
		e.sequence = b.added
	}
	e.position, e.slot = position, ""
	switch {
	case e.status == Completed:
		b.resolved.Set(e.sequence, &e)
	case e.DueAt.IsZero():
		b.ready.Set(e.sequence, &e)
	default:
		e.slot = slotAt(e.DueAt, e.sequence)
		b.timed.Set(e.slot, &e)
	}
	b.byRef.Set(e.ref, &e)
	b.ordered.Set(e.sequence, &e)
}

func (b *board[V]) remove(e *entry[V]) {
	b.unlink(e)
	b.byRef.Delete(e.ref)
	b.ordered.Delete(e.sequence)
}

func (b *board[V]) unlink(e *entry[V]) {
	switch {
	case e.status == Completed:
		b.resolved.Delete(e.sequence)
	case e.slot == "":
		b.ready.Delete(e.sequence)
	default:
		b.timed.Delete(e.slot)
	}
}

// due yields the items whose time has come, ahead of those that never had one,
// so that a long backlog does not put off a retry.
func (b *board[V]) due(now time.Time) iter.Seq[*entry[V]] {
	return func(yield func(*entry[V]) bool) {
		for _, e := range b.timed.All() {
			if e.DueAt.After(now) {
				break
			}
			if !yield(e) {
				return
			}
		}
		for _, e := range b.ready.All() {
			if !yield(e) {
				return
			}
		}
	}
}

// nextDue returns when the next waiting item falls due, or zero.
func (b *board[V]) nextDue(now time.Time) time.Time {
	for _, e := range b.timed.From(slotAt(now.Add(time.Nanosecond), 0)) {
		return e.DueAt
	}
	return time.Time{}
}

// slotAt returns a key that sorts by time and then by sequence.
func slotAt(due time.Time, sequence uint64) string {
	return fmt.Sprintf("%s %016x", due.UTC().Format("20060102150405.000000000"), sequence)
}
