package itemloop

import (
	"container/heap"
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
)

// A node is what the core knows of one item. It is running, or in one heap.
type node[K ID] struct {
	id       K
	lane     *lane[K]
	sequence uint64
	position dcb.Position
	// due is set for an item that is ordered by its due time.
	due *time.Time
	// retry is set for an item that is still due after its last call.
	retry *retry

	heap  *nodeHeap[K]
	index int32
	// running lasts from the pick until the item is settled. returned says that its batch has ended.
	running, returned bool
}

// A retry paces an item that failed, or that stayed although it was handled.
type retry struct {
	// failures counts those in a row, and is 0 for an item that stayed.
	failures int
	until    time.Time
	// keepsPlace says that the rest of its lane waits for it.
	keepsPlace bool
	// told says that its last call returned a RetryAfter.
	told bool
	// behind is how far the list had read when the call ended. The items that were
	// on it by then go first, so that none is starved.
	behind dcb.Position
	number uint64
	round  int

	// event, dueAt and position tell the item as it was from a changed one.
	event    dcb.EventID
	dueAt    time.Time
	position dcb.Position
}

// notBefore returns the time until which the item may not begin.
func (n *node[K]) notBefore() time.Time {
	switch {
	case n.retry != nil:
		return n.retry.until
	case n.due != nil:
		return *n.due
	}
	return time.Time{}
}

func (n *node[K]) leaveHeap() {
	if n.heap != nil {
		heap.Remove(n.heap, int(n.index))
	}
}

type order uint8

const (
	bySequence order = iota
	byDueTime
	byRetry
	byNotBefore
)

type nodeHeap[K ID] struct {
	nodes []*node[K]
	order order
}

func (h *nodeHeap[K]) add(n *node[K], by order) {
	h.order = by
	heap.Push(h, n)
}

func (h *nodeHeap[K]) first() *node[K] {
	if len(h.nodes) == 0 {
		return nil
	}
	return h.nodes[0]
}

func (h *nodeHeap[K]) Len() int { return len(h.nodes) }

func (h *nodeHeap[K]) Less(i, j int) bool {
	a, b := h.nodes[i], h.nodes[j]
	switch {
	case h.order == byRetry:
		return a.retry.behind < b.retry.behind || a.retry.behind == b.retry.behind && a.retry.number < b.retry.number
	case h.order == byDueTime && !a.due.Equal(*b.due):
		return a.due.Before(*b.due)
	case h.order == byNotBefore && !a.notBefore().Equal(b.notBefore()):
		return a.notBefore().Before(b.notBefore())
	}
	return a.sequence < b.sequence
}

func (h *nodeHeap[K]) Swap(i, j int) {
	h.nodes[i], h.nodes[j] = h.nodes[j], h.nodes[i]
	h.nodes[i].index, h.nodes[j].index = int32(i), int32(j)
}

func (h *nodeHeap[K]) Push(added any) {
	n := added.(*node[K])
	n.heap, n.index = h, int32(len(h.nodes))
	h.nodes = append(h.nodes, n)
}

func (h *nodeHeap[K]) Pop() any {
	last := len(h.nodes) - 1
	n := h.nodes[last]
	n.heap, h.nodes[last], h.nodes = nil, nil, h.nodes[:last]
	if last == 0 && cap(h.nodes) > keptRoom {
		h.nodes = nil
	}
	return n
}

const (
	// keptRoom is the size past which an empty heap or map gives its memory back.
	keptRoom = 1024
	// maxRetriesInARow is how many failing timed items may go before the untimed
	// ones get as many calls.
	maxRetriesInARow = 50
)

// A line holds due items in the order in which they are to begin.
type line[K ID] struct {
	timed, untimed, retries nodeHeap[K]
	// A deferred item goes ahead of later ones, so failing items with a short
	// delay could keep those waiting for ever. failed are the timed items that have
	// failed since an untimed one began, and owed is how many of those go first now.
	failed []K
	owed   int
}

// addListed puts an item where its list has it.
func (l *line[K]) addListed(n *node[K]) {
	if n.due != nil {
		l.timed.add(n, byDueTime)
	} else {
		l.untimed.add(n, bySequence)
	}
}

// firstListed is first without the retries.
func (l *line[K]) firstListed(timedFirst bool) *node[K] {
	timed, untimed := l.timed.first(), l.untimed.first()
	if timed != nil && (untimed == nil || l.owed == 0 && (timedFirst || timed.sequence < untimed.sequence)) {
		return timed
	}
	return untimed
}

func (l *line[K]) first(timedFirst bool) *node[K] {
	listed, again := l.firstListed(timedFirst), l.retries.first()
	if again != nil && (listed == nil || listed.position > again.retry.behind) {
		return again
	}
	return listed
}

// began notes that one of the line's items has begun.
func (l *line[K]) began(n *node[K]) {
	if n.due != nil {
		l.owed = 0
		return
	}
	l.failed, l.owed = l.failed[:0], max(l.owed-1, 0)
}

// deferredAgain notes that a timed item has failed, and got a new due time.
func (l *line[K]) deferredAgain(id K) {
	if len(l.failed) < maxRetriesInARow && !slices.Contains(l.failed, id) {
		l.failed = append(l.failed, id)
		return
	}
	l.owed = len(l.failed)
}

// A lane exists while the core knows an item of it.
type lane[K ID] struct {
	name string
	// front stands for the lane among the ready or the sleeping items.
	front *node[K]
	// waiting holds the others. It is nil until there is one.
	waiting *line[K]
	members int32
	// held is set while a batch of the lane is unsettled, or its front waits to be retried.
	held bool
}
