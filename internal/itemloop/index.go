package itemloop

import (
	"time"

	"github.com/duly-go/duly/dcb"
)

// An Order says how the items of a list follow each other.
type Order struct {
	// TimedFirst puts the items whose time has come ahead of all others, so that a
	// long backlog does not put off a retry.
	TimedFirst bool
	// Strict lets no item pass an earlier one of its lane, even a deferred one.
	Strict bool
}

// An index knows which item is next. It reads the list only as far as it must,
// and remembers the items that it passes over, so each is looked at once.
type index[K ID, V any] struct {
	Order
	// laneOf is nil if there are no lanes.
	laneOf func(*Listed[K, V]) string

	view view[K, V]
	now  time.Time
	// unread is the sequence from which untimed items have yet to be read.
	unread uint64
	// toRefresh are the items to look at again.
	toRefresh []K
	nodes     map[K]*node[K]
	lanes     map[string]*lane[K]
	// large says that the maps are worth replacing once they are empty.
	large bool

	// ready holds what may begin, and sleeping what waits for a time.
	ready    line[K]
	sleeping nodeHeap[K]
	// retrying counts the nodes with a retry, and failing those with failures.
	retrying, failing int
	retries           uint64
}

// update brings the index up to a newer view.
func (x *index[K, V]) update(v view[K, V], now time.Time) {
	x.view, x.now = v, now
	if v.anew {
		x.reread()
	}
	x.toRefresh = append(x.toRefresh, v.changed...)
	x.refreshAll()
	x.wake()
}

// refreshAll calls laneOf, which may panic, only once all else is in order.
func (x *index[K, V]) refreshAll() {
	ids := x.toRefresh
	x.toRefresh = nil
	for _, id := range ids {
		x.refresh(id)
	}
}

// reread drops all that the list can say again.
func (x *index[K, V]) reread() {
	x.unread = 0
	for _, n := range x.nodes {
		switch {
		case n.running:
		case n.retry == nil:
			x.forget(n)
		default:
			x.toRefresh = append(x.toRefresh, n.id)
		}
	}
}

// forgetRetries ends the wait of every item. The next view must be anew.
func (x *index[K, V]) forgetRetries() {
	for _, n := range x.nodes {
		if !n.running {
			x.forget(n)
		}
	}
}

// wake lets the items whose wait is over take their place.
func (x *index[K, V]) wake() {
	for n := x.sleeping.first(); n != nil && !n.notBefore().After(x.now); n = x.sleeping.first() {
		x.takeOut(n)
		x.enqueue(n)
	}
}

// refresh looks at an item that may have changed.
func (x *index[K, V]) refresh(id K) {
	n := x.nodes[id]
	if n != nil && n.running {
		return // it is looked at when it is settled
	}
	listed, ok := x.view.get(id)
	switch {
	case n == nil:
	case n.retry != nil && !ok && x.view.partial:
		return
	case n.retry != nil && ok && n.retry.isFor(listed.Event, listed.DueAt, listed.Position):
		x.takeOut(n)
		x.describe(n, &listed)
		x.putBack(n)
		return
	default:
		x.forget(n)
	}
	if ok && x.wants(&listed) {
		x.admit(&listed)
	}
}

// isFor reports false if an event has made new work of the item.
func (r *retry) isFor(event dcb.EventID, dueAt time.Time, position dcb.Position) bool {
	return r.event == event && r.dueAt.Equal(dueAt) && (r.failures > 0 || position <= r.position)
}

// wants reports whether the index must hold an item now, or will meet it later.
func (x *index[K, V]) wants(listed *Listed[K, V]) bool {
	if listed.timed {
		return x.Strict || !listed.DueAt.After(x.now)
	}
	return listed.sequence < x.unread
}

func (x *index[K, V]) admit(listed *Listed[K, V]) {
	if x.nodes == nil {
		x.nodes, x.lanes = map[K]*node[K]{}, map[string]*lane[K]{}
	}
	n := &node[K]{id: listed.ID, timing: noTiming}
	if x.laneOf != nil {
		name := x.laneOf(listed)
		n.lane = x.lanes[name]
		if n.lane == nil {
			n.lane = &lane[K]{name: name}
			x.lanes[name] = n.lane
		}
		n.lane.members++
	}
	x.nodes[n.id] = n
	x.large = x.large || len(x.nodes) > keptRoom
	x.describe(n, listed)
	x.enqueue(n)
}

func (*index[K, V]) describe(n *node[K], listed *Listed[K, V]) {
	var due *time.Time
	if listed.timed {
		due = new(listed.DueAt)
	}
	n.sequence, n.position, n.timing = listed.sequence, listed.Position, timingOf(due, n.retry)
}

func (x *index[K, V]) setRetry(n *node[K], r *retry) {
	if r == n.retry {
		return
	}
	count := func(by int) {
		if n.retry != nil {
			x.retrying += by
			if n.retry.failures > 0 {
				x.failing += by
			}
		}
	}
	count(-1)
	n.timing = timingOf(n.due, r)
	if r != nil {
		x.retries++
		r.number = x.retries
	}
	count(+1)
}

func (x *index[K, V]) forget(n *node[K]) {
	x.takeOut(n)
	x.setRetry(n, nil)
	delete(x.nodes, n.id)
	x.leave(n.lane)
}

// leave takes a member from a lane, which may be nil.
func (x *index[K, V]) leave(ln *lane[K]) {
	if ln != nil {
		ln.members--
		if ln.members == 0 {
			delete(x.lanes, ln.name)
		}
		x.chooseFront(ln)
	}
	if len(x.nodes) == 0 && len(x.lanes) == 0 && x.large {
		x.nodes, x.lanes, x.large = nil, nil, false
	}
}

// takeOut takes a node from wherever it waits. Its lane is left without a front.
func (*index[K, V]) takeOut(n *node[K]) {
	n.leaveHeap()
	if ln := n.lane; ln != nil && ln.front == n {
		ln.front, ln.held = nil, false
	}
}

// putBack puts a node that is in no heap where its retry, if any, has it wait.
func (x *index[K, V]) putBack(n *node[K]) {
	ln := n.lane
	if n.retry == nil || !n.retry.until.After(x.now) || ln != nil && x.Strict {
		x.enqueue(n)
		return
	}
	x.sleeping.add(n, byNotBefore)
	switch {
	case ln == nil:
	case n.retry.keepsPlace && !ln.held:
		x.demote(ln)
		ln.front, ln.held = n, true
	default:
		x.chooseFront(ln)
	}
}

// enqueue lets a node compete for the front of its lane.
func (x *index[K, V]) enqueue(n *node[K]) {
	switch ln := n.lane; {
	case ln == nil:
		x.offer(n)
	case ln.members == 1 && !ln.held:
		ln.front = n
		x.offer(n)
	default:
		x.addToLane(n)
		x.chooseFront(ln)
	}
}

// addToLane puts a node in the line of its lane.
func (x *index[K, V]) addToLane(n *node[K]) {
	if n.lane.waiting == nil {
		n.lane.waiting = &line[K]{}
	}
	switch waiting := n.lane.waiting; {
	case x.Strict:
		waiting.untimed.add(n, bySequence)
	case n.retry != nil && !n.retry.keepsPlace:
		waiting.retries.add(n, byRetry)
	default:
		waiting.addListed(n)
	}
}

// demote sends a lane's front back into its line.
func (x *index[K, V]) demote(ln *lane[K]) {
	if front := ln.front; front != nil {
		x.takeOut(front)
		x.addToLane(front)
	}
}

// chooseFront gives a lane that is not held the right front.
func (x *index[K, V]) chooseFront(ln *lane[K]) {
	if ln.held || ln.waiting == nil {
		return
	}
	x.demote(ln)
	ln.front = ln.waiting.first(x.TimedFirst)
	if ln.front != nil {
		ln.front.leaveHeap()
		x.offer(ln.front)
	}
}

// offer lets a node compete with the other lanes.
func (x *index[K, V]) offer(n *node[K]) {
	switch {
	case n.notBefore().After(x.now):
		x.sleeping.add(n, byNotBefore)
	case n.retry != nil:
		x.ready.retries.add(n, byRetry)
	default:
		x.ready.addListed(n)
	}
}

// first returns the item to begin next, or nil. With untried it prefers one that
// is not known to fail or stay.
func (x *index[K, V]) first(untried bool) *node[K] {
	for {
		n := x.ready.first(x.TimedFirst)
		if listed := x.ready.firstListed(x.TimedFirst); untried && listed != nil {
			n = listed
		}
		// An unread item may come before n: in the list, or in n's lane. n is
		// nil only if untimed is.
		untimed := x.ready.untimed.first()
		mustRead := untimed == nil || untimed.sequence >= x.unread || n.lane != nil && n.sequence >= x.unread
		switch {
		case mustRead && x.readOne():
		case n == nil || x.isListed(n):
			return n
		default:
			x.forget(n)
		}
	}
}

// isListed reports false for a retry that a partial view has lost sight of.
func (x *index[K, V]) isListed(n *node[K]) bool {
	if n.retry == nil {
		return true
	}
	_, ok := x.view.get(n.id)
	return ok
}

func (x *index[K, V]) readOne() bool {
	listed, ok := x.view.from(x.unread)
	if !ok {
		return false
	}
	switch n := x.nodes[listed.ID]; {
	case n == nil:
		x.admit(&listed)
	case n.running && n.lane != nil && x.laneOf(&listed) != n.lane.name:
		// It was added again, to another lane, during its call. Nothing there may pass it.
		return false
	}
	x.unread = listed.sequence + 1
	return true
}

// take marks a node as running, and holds its lane.
func (x *index[K, V]) take(n *node[K]) {
	n.leaveHeap()
	n.running = true
	if ln := n.lane; ln != nil {
		ln.front, ln.held = nil, true
		if ln.waiting != nil {
			ln.waiting.began(n)
		}
	}
}

// follower returns the item that may join a batch after n, or nil.
func (x *index[K, V]) follower(n *node[K]) *node[K] {
	if n.lane == nil {
		return x.first(false)
	}
	if x.Strict || n.lane.waiting == nil {
		return nil
	}
	// One that an unread item may come before waits for the next batch.
	if next := n.lane.waiting.first(x.TimedFirst); next != nil && next.sequence < x.unread && x.isListed(next) {
		return next
	}
	return nil
}
