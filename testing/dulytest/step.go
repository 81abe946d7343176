package dulytest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// A workerWait is a worker's wait between two steps, as its goroutine would keep it.
type workerWait struct {
	worker *processor.Worker
	// outcome is that of its last step, and until is when the delay it asked for ends.
	outcome processor.Outcome
	until   time.Time
	// nothingBefore is the time up to which polls would find no work.
	nothingBefore time.Time
	// woken says that it is due at once, whatever until says.
	woken bool
	// seen is how far the log was searched for something that wakes it.
	seen dcb.Position
	// handled holds when each item was last handled, unless it has failed since.
	handled map[string]time.Time
	// lastBatch holds the keys of the last step that took up work.
	lastBatch []keyUse
}

// waitOf returns the named worker's wait. It is void after a restart.
func (r *harness) waitOf(name string) *workerWait {
	r.t.Helper()
	r.must(r.boot())
	i := r.indexOf(name)
	if i < 0 {
		var names []string
		for _, wait := range r.waits {
			if !wait.worker.Companion {
				names = append(names, wait.worker.Name)
			}
		}
		r.must(fmt.Errorf("the app has no processor %q: name one of %q", name, names))
	}
	return r.waits[i]
}

func (r *harness) indexOf(name string) int {
	return slices.IndexFunc(r.waits, func(wait *workerWait) bool { return wait.worker == r.runtime.Worker(name) })
}

// subject returns the name of the component under test, which is added last.
func (r *harness) subject() string {
	r.t.Helper()
	r.must(r.boot())
	return r.waits[len(r.waits)-1].worker.Name
}

// wakeOnNewEvents wakes the worker if an event that it has not seen yet would wake it in a running app.
func (r *harness) wakeOnNewEvents(wait *workerWait) {
	for _, event := range r.store.after(wait.seen) {
		instructed := event.Type == ops.Instruction{}.EventType() && ops.Processor.ID(event) == wait.worker.Name
		wait.woken = wait.woken || instructed || !wait.outcome.Hold && wait.worker.Query.Matches(event.Envelope)
		wait.seen = event.Position
	}
}

// due reports whether a running app would step the worker now. Call wakeOnNewEvents first.
func (r *harness) due(wait *workerWait) bool {
	return wait.woken || !wait.until.After(r.now)
}

// skipPolls passes over the polls up to now that would find no work.
func (wait *workerWait) skipPolls(now time.Time) {
	if wait.until.After(now) || !wait.nothingBefore.After(now) {
		return
	}
	poll := wait.outcome.Delay
	wait.until = now.Add(poll - now.Sub(wait.until)%poll)
	if wait.until.After(wait.nothingBefore) {
		wait.until = wait.nothingBefore
	}
}

// step runs one step of the worker with the given index, due or not. If the
// process dies in it, the next process takes that step again.
func (r *harness) step(index int) (processor.Outcome, error) {
	for {
		outcome := r.run(r.waits[index], (*processor.Worker).Step)
		if !r.died() {
			return outcome, nil
		}
		if err := r.recover(); err != nil {
			return outcome, err
		}
	}
}

// recover starts a new process after a crash.
func (r *harness) recover() error {
	r.keys.expectRepeats(r.keys.unsettled(r.store))
	return r.restart()
}

func (r *harness) run(wait *workerWait, step func(*processor.Worker, context.Context) processor.Outcome) processor.Outcome {
	r.keys.beginStep()
	wait.seen, wait.woken = r.store.head(), false
	outcome := step(wait.worker, r.backend.life)
	wait.outcome, wait.until = outcome, r.now.Add(outcome.Delay)
	wait.nothingBefore = r.now.Add(max(outcome.Delay, outcome.NothingBefore))
	if outcome.Read == 0 || wait.worker.Companion {
		return outcome
	}
	tally := r.last.tally(wait.worker.Name)
	tally.read, tally.handled, tally.failed = tally.read+outcome.Read, tally.handled+outcome.Handled, tally.failed+outcome.Failed
	wait.lastBatch = r.keys.uses
	if wait.handled == nil {
		wait.handled = map[string]time.Time{}
	}
	// Items past Read lost their queued writes, and count as never tried.
	for _, d := range r.keys.deliveries[:min(outcome.Read, len(r.keys.deliveries))] {
		wait.handled[d.item] = r.now
		if d.failed {
			delete(wait.handled, d.item)
		}
	}
	return outcome
}

// redeliver hands the named worker its last batch again, and fails if an effect
// then takes another key.
func (r *harness) redeliver(name string) error {
	wait := r.waits[r.indexOf(name)]
	if wait.worker.Spec.Redeliver == nil || wait.handled == nil {
		if r.crash.injectsCrash() {
			return nil // the last batch went with its process
		}
		return fmt.Errorf("%s has nothing to redeliver: let a batch take up an item first, with no restart since", name)
	}
	r.keys.expectRepeats(wait.lastBatch)
	outcome := r.run(wait, (*processor.Worker).Redeliver)
	if outcome.Stopped && outcome.Read == 0 {
		return fmt.Errorf("%s is stopped, so nothing is redelivered: restart it first with WhenInstructed", name)
	}
	if r.died() {
		return r.recover()
	}
	return r.keys.checkRepeats()
}

// execute runs a command from outside. A caller whose process died finds out
// what became of it, and sends it again only if it was lost.
func (r *harness) execute(send func(context.Context) (dcb.Result, error)) error {
	for {
		r.keys.beginStep()
		r.last.result, r.last.err = send(r.backend.life)
		if !r.died() {
			r.unasserted = r.last.err
			return nil
		}
		landed := r.store.after(r.last.from)
		if err := r.restart(); err != nil {
			return err
		}
		if slices.ContainsFunc(landed, func(event dcb.Record) bool { return !r.last.injected[event.Position] }) {
			r.last.result, r.last.err = dcb.Result{Position: r.store.head(), Events: r.stored()}, nil
			return nil
		}
	}
}

// status returns what an operator would see of the named processor.
func (r *harness) status(name string) ops.Status {
	r.t.Helper()
	r.waitOf(name)
	status, err := r.runtime.Status(r.backend.life, name)
	r.must(err)
	if status.State == ops.StateUnassigned {
		status.State = ops.StateRunning // it takes its lease at its first step
	}
	return status
}

// items returns the named processor's to-do items that have a status; "" is any.
func (r *harness) items(name, status string) (items []ops.Item, err error) {
	request := ops.ItemsRequest{Processor: name, Status: status, Limit: ops.MaxItemsPerPage}
	for {
		page, err := r.runtime.Items(r.backend.life, request)
		items = append(items, page.Items...)
		if err != nil || page.Next == "" {
			return items, err
		}
		request.Cursor = page.Next
	}
}
