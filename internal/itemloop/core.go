package itemloop

import (
	"time"

	"github.com/duly-go/duly/ops"
)

// slowAfter is how long a batch, or a read of the list, takes before it counts as slow.
const slowAfter = 50 * time.Millisecond

// rules are the settings that the core decides by.
type rules struct {
	workers, batchSize int
	// sequential keeps to one batch at a time, of items in the list's order.
	sequential bool
	// paceRounds backs off when new items keep failing, whatever their action.
	paceRounds bool
	// stayDelay is the wait of an item that was handled but is still due.
	stayDelay time.Duration
	backoff   func(failures int, cause error) time.Duration
}

// A core decides what begins when. Its caller shows it the list with update,
// runs the claims that pick returns, and brings them back to settle.
//
// All it knows is pacing: forgetting it only brings the next calls forward.
//
// Waits of single items go by the time given to update, which is the app's.
// Waits of the whole loop go by the time given to each method, which never jumps.
type core[K ID, V any] struct {
	rules
	index[K, V]
	// busy counts the claims that are not settled.
	busy int
	// epoch rises whenever the waits are forgotten. A call that was picked in an
	// earlier epoch causes no backoff when it fails.
	epoch int
	// laneBatch is how many items of a lane, beyond one, its last batches suggest
	// would be quick. A slow batch gives its worker back, with the rest untried.
	laneBatch int

	rate limiter
	// awaitsRate says that only the rate has kept the next item from beginning.
	awaitsRate bool
	// quietUntil is the end of a RetryAfter.
	quietUntil time.Time
	outage     outage
	round      round
}

// A claim is a batch of items of one lane, from being picked until it is settled.
type claim[K ID, V any] struct {
	items []Item[K, V]
	// results has one entry for each item, which the caller fills in.
	results []result

	// nodes is nil for a redelivery, which the core knows nothing of.
	nodes  []*node[K]
	picked time.Time
	probe  bool
	// epoch is the core's when it was picked.
	epoch int
}

// A result is how one item's call ended. The zero result is that of no call.
type result struct {
	ended  ending
	err    error
	action Action
}

type ending uint8

const (
	notTried ending = iota
	handled
	failed
	// toldToWait is a call that returned a RetryAfter.
	toldToWait
)

// free counts the workers without a claim.
func (c *core[K, V]) free() int { return c.workers - c.busy }

// pick returns the next batch to run, or nil if none may begin now.
func (c *core[K, V]) pick(now time.Time) *claim[K, V] {
	if c.free() == 0 || c.heldBack(now) != nil || c.rate.openAt().After(now) {
		return nil
	}
	n := c.candidate(now)
	if n == nil {
		return nil
	}
	c.rate.start(now, c.awaitsRate)
	c.round.begin(c.view.position)
	c.busy++
	picked := &claim[K, V]{picked: c.now, probe: c.outage.probes(), epoch: c.epoch}
	if picked.probe {
		c.outage.probing = true
	}
	size := 1
	switch {
	case picked.probe || c.rate.Calls > 0:
	case c.sequential:
		size = c.batchSize
	case n.lane != nil:
		size += c.laneBatch
	}
	for ; n != nil; n = c.follower(n) {
		if n.lane == nil || len(picked.nodes) == 0 {
			c.ready.began(n)
		}
		c.take(n)
		listed, _ := c.view.get(n.id)
		picked.nodes, picked.items = append(picked.nodes, n), append(picked.items, listed.Item)
		if len(picked.nodes) == size {
			break
		}
	}
	picked.results = make([]result, len(picked.items))
	return picked
}

// candidate returns the item that pick would begin with. During an outage that is
// an untried one if possible, since a failing one says little about the others.
func (c *core[K, V]) candidate(now time.Time) *node[K] {
	n := c.first(c.outage.probes())
	if n != nil && n.retry != nil && c.outage.retriesAt.After(now) {
		return nil
	}
	return n
}

// heldBack returns why nothing may begin whatever the list holds, or nil.
func (c *core[K, V]) heldBack(now time.Time) *ops.Wait {
	switch {
	case c.quietUntil.After(now) && c.quietUntil.After(c.outage.until):
		return &ops.Wait{Reason: ops.WaitRetryAfter, Until: c.quietUntil}
	case c.outage.until.After(now):
		return &ops.Wait{Reason: ops.WaitBackoff, Until: c.outage.until}
	case c.outage.probing:
		return &ops.Wait{Reason: ops.WaitBackoff}
	}
	return nil
}

// A pause is how long the core has nothing to begin, unless a call ends.
type pause struct {
	delay time.Duration
	// hold says that no change of the list can end it.
	hold bool
	// reason is empty if no due item waits for it. until is how long it holds, if that is known.
	reason ops.WaitReason
	until  time.Duration
}

// never is the delay of a pause that no time ends.
const never = time.Duration(1<<63 - 1)

// pause returns how long it is until pick may return a claim.
func (c *core[K, V]) pause(now time.Time) pause {
	awaitedRate := c.awaitsRate
	c.awaitsRate = false
	if wait := c.heldBack(now); wait != nil {
		if wait.Until.IsZero() {
			return pause{delay: never, hold: true, reason: wait.Reason}
		}
		return pause{delay: wait.Until.Sub(now), hold: true, reason: wait.Reason, until: wait.Until.Sub(now)}
	}
	if c.free() == 0 {
		return pause{delay: never, hold: true}
	}
	if c.candidate(now) != nil {
		if open := c.rate.openAt(); open.After(now) {
			c.awaitsRate = true
			return pause{delay: open.Sub(now), hold: true, reason: ops.WaitRate, until: open.Sub(now)}
		}
		c.awaitsRate = awaitedRate
		return pause{}
	}
	c.ready.untimedFirst = 0
	p := pause{delay: never}
	if c.ready.retries.Len() > 0 {
		p.delay = c.outage.retriesAt.Sub(now)
	} else if n := c.sleeping.first(); n != nil {
		p.delay = max(n.notBefore().Sub(c.now), time.Millisecond)
	}
	if c.failing > 0 && p.delay != never {
		p.reason, p.until = ops.WaitBackoff, p.delay
	}
	if c.view.next.After(c.now) {
		p.delay = min(p.delay, c.view.next.Sub(c.now))
	}
	return p
}

// lacksItems reports that a worker is free, and the view may end before an item
// that it could take.
func (c *core[K, V]) lacksItems(now time.Time) bool {
	return c.view.partial && c.free() > 0 && c.heldBack(now) == nil && c.candidate(now) == nil
}

// endProbe lets another call probe, if this one was.
func (c *core[K, V]) endProbe(ended *claim[K, V]) {
	if ended.probe && ended.epoch == c.epoch {
		c.outage.probing = false
	}
}

// forgetPacing ends every backoff, but no wait that protects the other system.
// The next view must be anew.
func (c *core[K, V]) forgetPacing() {
	c.epoch++
	c.forgetRetries()
	c.outage, c.round = outage{}, round{number: c.round.number}
}
