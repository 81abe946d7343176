package automation

import (
	"time"

	"github.com/duly-go/duly/internal/processor"
)

// settle compares a batch with the list after it, sets aside the items that are
// still due, and reports progress: an item that left or was deferred.
func (l *loop[K, V]) settle(attempts []attempt[K, V], after view[K, V], began time.Time) (progress bool) {
	remaining := make(map[K]int, len(after.front))
	for i := range after.front {
		remaining[after.front[i].ID] = i
	}
	for _, a := range attempts {
		i, listed := remaining[a.item.ID]
		failures := l.rota.failures(a.item) + 1
		delete(l.rota.aside, a.item.ID)
		// A short deferral may be over already. It counts if it lay ahead of the batch.
		if !listed || after.front[i].Event != a.item.Event || after.front[i].DueAt.After(began) {
			progress = true
			continue
		}
		switch item := after.front[i]; {
		case a.err == nil:
			l.rota.setAside(item, 0, after.now.Add(l.Pacing.IdlePollInterval))
		case a.action == ContinueAndRetryItemLater:
			l.rota.round.newFailure = l.rota.round.newFailure || failures == 1
			l.rota.setAside(item, failures, after.now.Add(l.backoff(failures, a.err)))
		}
	}
	return progress
}

// pace says when the batch after this one may run.
func (l *loop[K, V]) pace(outcome *processor.Outcome, turn processor.Turn, failed *attempt[K, V], progress bool, after view[K, V]) {
	next := l.pick(after)
	l.rota.endUnlessOwed(next)
	if len(next) == 0 {
		outcome.Delay, _ = l.idle(after)
	}
	round := &l.rota.round
	if progress {
		round.counted = false
		return
	}
	outcome.Failures = turn.Failures
	if failed == nil {
		return
	}
	blocked := failed.action == RetryItem
	if blocked || !round.counted {
		outcome.Failures++
	}
	outcome.Err, round.counted = failed.err, true
	// New items may pass one that keeps failing. But when new ones fail as well,
	// round after round, the fault is not theirs, and attempts must follow the
	// backoff rather than the traffic.
	if blocked || !round.open && round.newFailure && outcome.Failures > 1 {
		outcome.Delay, outcome.Hold = l.backoff(outcome.Failures, failed.err), true
	}
}

// idle returns how long to wait when it is no item's turn, and whether a failed
// one is waiting for its next.
func (l *loop[K, V]) idle(v view[K, V]) (delay time.Duration, failing bool) {
	delay = l.Pacing.IdlePollInterval
	turnAt, failing := l.rota.nextTurn()
	if !turnAt.IsZero() {
		delay = min(delay, max(turnAt.Sub(v.now), time.Millisecond))
	}
	if v.Next.After(v.now) {
		delay = min(delay, v.Next.Sub(v.now))
	}
	return delay, failing
}

func (l *loop[K, V]) backoff(failures int, cause error) time.Duration {
	return max(l.Pacing.DelayBeforeNextBatch(failures, cause), time.Millisecond)
}
