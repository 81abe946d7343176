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
	*timing

	heap  *nodeHeap[K]
	index int32
	// running lasts from the pick until the item is settled. returned says that its batch has ended.
	running, returned bool
}

// A timing is what few nodes have. The others share noTiming, which keeps a long
// line small, so a timing is replaced and never changed.
type timing struct {
	// due is set for an item that is ordered by its due time.
	due *time.Time
	// retry is set for an item that is still due after its last call.
	retry *retry
}

var noTiming = &timing{}

func timingOf(due *time.Time, r *retry) *timing {
	if due == nil && r == nil {
		return noTiming
	}
	return &timing{due: due, retry: r}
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
	// yieldsUpTo is how far the list had read when the call ended. The items that were
	// on it by then go first, so that none is starved.
	yieldsUpTo dcb.Position
	number     uint64
	round      int

	// event, dueAt and position tell the item as it was from a changed one.
	event    dcb.EventID
	dueAt    time.Time
	position dcb.Position
}

// yieldsToNone is the yieldsUpTo of a retry that goes before all other items.
const yieldsToNone dcb.Position = -1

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

// isUntried reports an item whose last call, if any, neither failed nor was told to wait.
func (n *node[K]) isUntried() bool { return n.retry == nil || n.retry.failures == 0 && !n.retry.told }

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
		return a.retry.yieldsUpTo < b.retry.yieldsUpTo || a.retry.yieldsUpTo == b.retry.yieldsUpTo && a.retry.number < b.retry.number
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
	// maxTimedInARow is how many rescheduled timed items may go before the untimed
	// ones get as many calls.
	maxTimedInARow = 50
)

// A line holds due items in the order in which they are to begin.
type line[K ID] struct {
	timed, untimed, retries nodeHeap[K]
	// A deferred item goes ahead of later ones, so items that are deferred again and
	// again by a short delay could keep those waiting for ever. rescheduled are the
	// timed items that got a new due time since an untimed item last began.
	rescheduled []K
	// untimedFirst is how many untimed items begin before the next timed one.
	untimedFirst int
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
	if timed != nil && (untimed == nil || l.untimedFirst == 0 && (timedFirst || timed.sequence < untimed.sequence)) {
		return timed
	}
	return untimed
}

func (l *line[K]) first(timedFirst bool) *node[K] {
	listed, again := l.firstListed(timedFirst), l.retries.first()
	if again != nil && (listed == nil || listed.position > again.retry.yieldsUpTo) {
		return again
	}
	return listed
}

// began notes that one of the line's items has begun.
func (l *line[K]) began(n *node[K]) {
	if n.due != nil {
		l.untimedFirst = 0
		return
	}
	l.rescheduled, l.untimedFirst = l.rescheduled[:0], max(l.untimedFirst-1, 0)
}

// noteRescheduled notes that a timed item got a new due time in its call.
func (l *line[K]) noteRescheduled(id K) {
	if len(l.rescheduled) < maxTimedInARow && !slices.Contains(l.rescheduled, id) {
		l.rescheduled = append(l.rescheduled, id)
		return
	}
	l.untimedFirst = len(l.rescheduled)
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
