package itemloop

import (
	"errors"
	"time"

	"github.com/duly-go/duly/dcb"
)

// A round lasts until every item that was listed at its start has had a call. It
// is the unit in which failures that let other items pass are counted.
type round struct {
	number int
	open   bool
	head   dcb.Position
	// counted says that it has added to the failures in a row.
	counted bool
	// newFailure says that an item failed for its first time.
	newFailure bool
}

func (r *round) begin(head dcb.Position) {
	if !r.open {
		*r = round{number: r.number + 1, open: true, head: head}
	}
}

// An outage is a backoff of the whole loop.
type outage struct {
	// until is when an untried item may begin, and retriesAt when a failing one may.
	until, retriesAt time.Time
	// failures counts the failed probes, and the failure before them. While it is
	// above 0, one call runs at a time.
	failures int
	// untriedFailures leaves out the probes by items that were known to fail.
	untriedFailures int
	probing         bool
	// firstFailures counts the lanes in a row whose item has failed for its first time.
	firstFailures int
}

func (o *outage) probes() bool { return o.failures > 0 }

// A tally sums up claims that are settled together.
type tally struct {
	// progress says that an item left the list or was deferred.
	progress bool
	// failure is the last result that is one.
	failure *result
	// sameEpoch is false if an operator has stepped in since that call began.
	sameEpoch bool
}

// settle takes back claims whose calls have ended. The view must have read what
// they wrote. It is given the failures in a row so far and returns them as they
// are now, with the last error if nothing made progress.
func (c *core[K, V]) settle(claims []*claim[K, V], failures int, now time.Time) (int, error) {
	var t tally
	for _, ended := range claims {
		c.settleClaim(ended, &t, now)
	}
	c.refreshAll()
	c.endRoundIfDone()
	switch {
	case t.progress:
		failures, c.round.counted = 0, false
	case t.failure != nil:
		blocks := c.sequential && t.failure.action == RetryItem
		if blocks || !c.round.counted {
			failures++
		}
		c.round.counted = true
		// New items may pass one that keeps failing. But when new ones fail as well,
		// round after round, the fault is not theirs, and calls must follow the
		// backoff rather than the traffic.
		if t.sameEpoch && (blocks || c.paceRounds && !c.round.open && c.round.newFailure && failures > 1) {
			c.outage.until = now.Add(c.backoff(failures, t.failure.err))
		}
		return max(failures, c.outage.failures), t.failure.err
	}
	// A call that asks for the backoff gets it, whatever the batch did before.
	if c.sequential && t.sameEpoch && t.failure.ended == toldToWait {
		failures = 1
		c.outage.until = now.Add(c.backoff(failures, t.failure.err))
	}
	return max(failures, c.outage.failures), nil
}

func (c *core[K, V]) endRoundIfDone() {
	if c.busy > 0 {
		return
	}
	n := c.first(false)
	if n == nil || n.position > c.round.head || n.retry != nil && n.retry.round == c.round.number {
		c.round.open = false
	}
}

func (c *core[K, V]) settleClaim(ended *claim[K, V], t *tally, now time.Time) {
	c.busy--
	c.endProbe(ended)
	sameEpoch := ended.epoch == c.epoch
	// The lane stays held until all its items are back, or a later one could get ahead.
	var back []*node[K]
	for i, n := range ended.nodes {
		r := &ended.results[i]
		untried := n.isUntried()
		stays := c.settleItem(n, &ended.items[i], r, ended.picked)
		if stays && !sameEpoch {
			c.setRetry(n, nil)
		}
		if stays {
			back = append(back, n)
		}
		if r.ended == notTried {
			continue
		}
		isFailure := r.ended == failed || asksForBackoff(r.err)
		t.progress = t.progress || !stays && r.ended != toldToWait
		if isFailure {
			t.failure, t.sameEpoch = r, sameEpoch
		}
		if sameEpoch && !c.sequential && (isFailure || r.ended == handled) {
			c.judge(ended, r, isFailure && r.action == RetryItem && stays, untried, now)
		}
	}
	if ln := ended.nodes[0].lane; ln != nil {
		c.laneBatch = min(2*c.laneBatch+1, c.batchSize-1)
		if c.now.Sub(ended.picked) > slowAfter {
			c.laneBatch = 0
		}
		ln.held = false
		defer c.chooseFront(ln)
	}
	for _, n := range back {
		c.putBack(n)
	}
}

func asksForBackoff(err error) bool {
	wait, ok := errors.AsType[*RetryAfter](err)
	return ok && wait.Wait == 0
}

// settleItem reports whether the item is still due as it was. If so, its node is
// left for the caller to place.
func (c *core[K, V]) settleItem(n *node[K], called *Item[K, V], r *result, picked time.Time) (stays bool) {
	n.running, n.returned = false, false
	listed, ok := c.view.get(n.id)
	// A short deferral may be over already. It counts if it lay ahead of the call.
	if !ok || listed.Event != called.Event || listed.DueAt.After(picked) {
		if ok {
			c.noteRescheduled(n, r)
		}
		c.forget(n)
		c.toRefresh = append(c.toRefresh, n.id)
		return false
	}
	c.describe(n, &listed)
	c.setRetry(n, c.retryAfterCall(n, &listed, r))
	return true
}

// noteRescheduled tells the lines of a timed item that comes ahead of others again and again.
func (c *core[K, V]) noteRescheduled(n *node[K], r *result) {
	if n.due == nil || !c.TimedFirst && (r.ended != failed || r.action != Continue) {
		return
	}
	c.ready.noteRescheduled(n.id)
	if n.lane != nil && n.lane.waiting != nil && !c.Strict {
		n.lane.waiting.noteRescheduled(n.id)
	}
}

// retryAfterCall returns how an item that is still due waits, or nil if it does not.
func (c *core[K, V]) retryAfterCall(n *node[K], listed *Listed[K, V], r *result) *retry {
	again := &retry{yieldsUpTo: c.view.position, round: c.round.number, event: listed.Event, dueAt: listed.DueAt, position: listed.Position}
	switch {
	case r.ended == notTried || r.ended == toldToWait && c.sequential:
		return n.retry
	case r.ended == toldToWait:
		// It comes first again. But if it is told twice, the wait may be for it alone,
		// and then the other lanes go first.
		again.told, again.keepsPlace = true, true
		if n.retry == nil || !n.retry.told {
			again.yieldsUpTo = yieldsToNone
		}
		if n.retry != nil {
			again.failures = n.retry.failures
		}
	case r.ended == handled:
		again.until = c.now.Add(c.stayDelay)
	case r.action == Stop || r.action == RetryItem && c.sequential:
		return nil // it stays in its place, and the whole loop waits
	default:
		again.failures, again.keepsPlace = 1, r.action == RetryItem
		if n.retry != nil {
			again.failures += n.retry.failures
		}
		again.until = c.now.Add(c.backoff(again.failures, r.err))
		c.round.newFailure = c.round.newFailure || again.failures == 1
	}
	return again
}

// judge decides what one of many concurrent calls says about an outage.
func (c *core[K, V]) judge(ended *claim[K, V], r *result, blocked, untried bool, now time.Time) {
	o := &c.outage
	asked := r.ended == toldToWait
	switch {
	case o.probes() && !ended.probe:
		return // it began before the outage was known
	case !blocked && !asked:
		*o = outage{}
		return
	case o.probes() || asked:
	case !untried:
		return
	case c.laneOf != nil:
		o.firstFailures++
		if o.firstFailures < c.workers {
			return
		}
	}
	o.failures++
	o.retriesAt = now.Add(c.backoff(o.failures, r.err))
	if untried || o.untriedFailures == 0 {
		o.untriedFailures++
		o.until = now.Add(c.backoff(o.untriedFailures, r.err))
	}
}
