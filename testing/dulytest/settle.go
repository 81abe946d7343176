package dulytest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

const (
	// Work counts steps, and the items and events that they take up. At one
	// moment there may be workAtOnce, and workPerEvent for each event in the log.
	workAtOnce   = 10_000
	workPerEvent = 20
	// While time passes, there may be this many moments with work, and in all.
	maxBusyMoments = 200_000
	maxMoments     = 20_000_000
)

// settle runs all that is due now, and fails on an item that stays although it
// was handled. busy says whether any worker found work.
func (r *harness) settle() (busy bool, err error) {
	busy, err = r.drain(nil)
	if err != nil || !busy || r.itemsMayStay {
		return busy, err
	}
	return busy, r.checkRemovals()
}

// drain steps the workers that only admits (nil admits all) until none is due.
// Each runs dry before the next begins, so that the order of the log does not
// depend on where batches end.
func (r *harness) drain(only func(*workerWait) bool) (busy bool, err error) {
	from := r.store.head()
	limit := workAtOnce + workPerEvent*int(from)*max(1, len(r.waits)/4)
	for work, again := 0, true; again; {
		again = false
		for i := range r.waits {
			for only == nil || only(r.waits[i]) {
				r.wakeOnNewEvents(r.waits[i])
				if !r.due(r.waits[i]) {
					break
				}
				outcome, err := r.step(i)
				if err != nil {
					return busy, err
				}
				again, busy = true, busy || outcome.Read > 0
				work += 1 + outcome.Read
				if work > limit {
					return busy, r.endlessWorkError(r.waits[i], from)
				}
			}
		}
	}
	return busy, nil
}

func (r *harness) endlessWorkError(wait *workerWait, from dcb.Position) error {
	events := r.store.after(from)
	if len(events) == 0 {
		return fmt.Errorf("the work never ends: %s asks for step after step and stores nothing", wait.worker.Name)
	}
	var newest strings.Builder
	for _, event := range events[max(0, len(events)-6):] {
		fmt.Fprintf(&newest, "\n  %s, by %s", r.ignored.line(event), dcb.Actor.ID(event))
	}
	return fmt.Errorf("the work never ends: %d events were stored without any time passing, and there is more to do. The newest:%s\n"+
		"look for a handler or a policy that raises what sets it off again", len(events), &newest)
}

func (r *harness) checkRemovals() error {
	for _, wait := range r.waits {
		var status ops.Status
		if wait.worker.Kind == ops.Automation {
			wait.worker.Inspect(&status)
		}
		if status.ItemsStuck == 0 {
			continue
		}
		items, err := r.items(wait.worker.Name, statusDue)
		if err != nil {
			return err
		}
		for _, item := range items {
			if at, handled := wait.handled[item.ID]; handled && !item.DueAt.After(at) && !item.AddedAt.After(at) {
				return fmt.Errorf("item %q is never removed: "+
					"%s handled it without an error, yet it is still due and would be handled again and again\n"+
					"have the list Remove or Defer it on an event that the handler raises; "+
					"if it is meant to wait there, say AllowingItemsToStay",
					item.ID, wait.worker.Name)
			}
		}
	}
	return nil
}

// pass moves the clock on, and stops at every moment at which a worker is due.
func (r *harness) pass(duration time.Duration) error {
	if duration < 0 {
		return fmt.Errorf("time cannot pass by %s: give a duration of zero or more", duration)
	}
	end := r.now.Add(duration)
	for moments, busyMoments := 0, 0; ; moments++ {
		busy, err := r.settle()
		if err != nil || r.now.Equal(end) {
			return err
		}
		if busy {
			busyMoments++
		}
		if len(r.waits) == 0 {
			r.now = end
			return nil
		}
		next := slices.MinFunc(r.waits, func(a, b *workerWait) int { return a.nothingBefore.Compare(b.nothingBefore) })
		if busyMoments > maxBusyMoments || moments > maxMoments {
			return fmt.Errorf("the work never ends: after %d rounds %s of the %s is still to pass, and %s is due again in %s\n"+
				"lengthen its delay, or let less time pass",
				moments, end.Sub(r.now), duration, next.worker.Name, next.nothingBefore.Sub(r.now))
		}
		r.now = next.nothingBefore
		if r.now.After(end) {
			r.now = end
		}
		for _, wait := range r.waits {
			wait.skipPolls(r.now)
		}
	}
}
