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

// A rest is a worker's wait between two steps, as its goroutine would keep it.
type rest struct {
	worker  *processor.Worker
	outcome processor.Outcome
	until   time.Time
	// nothingBefore is the time up to which polls would find no work.
	nothingBefore time.Time
	woken         bool
	// seen is how far the log was searched for something that wakes it.
	seen dcb.Position
	// handled holds when each item was last handled, unless it has failed since.
	handled map[string]time.Time
	// lastBatch holds the keys of the last step that took up work.
	lastBatch []keyUse
}

// rest returns the named worker's rest. It is void after a restart.
func (r *rig) rest(name string) *rest {
	r.t.Helper()
	r.must(r.boot())
	i := r.indexOf(name)
	if i < 0 {
		var names []string
		for _, rest := range r.rests {
			if !rest.worker.Companion {
				names = append(names, rest.worker.Name)
			}
		}
		r.must(fmt.Errorf("the app has no processor %q: name one of %q", name, names))
	}
	return r.rests[i]
}

func (r *rig) indexOf(name string) int {
	return slices.IndexFunc(r.rests, func(rest *rest) bool { return rest.worker == r.runtime.Worker(name) })
}

// subject returns the name of the component under test, which is added last.
func (r *rig) subject() string {
	r.t.Helper()
	r.must(r.boot())
	return r.rests[len(r.rests)-1].worker.Name
}

// due reports whether a running app would step the worker now.
func (r *rig) due(rest *rest) bool {
	for _, event := range r.store.after(rest.seen) {
		instructed := event.Type == ops.Instruction{}.EventType() && ops.Processor.ID(event) == rest.worker.Name
		rest.woken = rest.woken || instructed || !rest.outcome.Hold && rest.worker.Query.Matches(event.Envelope)
		rest.seen = event.Position
	}
	return rest.woken || !rest.until.After(r.now)
}

// skipPolls passes over the polls up to now that would find no work.
func (rest *rest) skipPolls(now time.Time) {
	if rest.until.After(now) || !rest.nothingBefore.After(now) {
		return
	}
	poll := rest.outcome.Delay
	if rest.until = now.Add(poll - now.Sub(rest.until)%poll); rest.until.After(rest.nothingBefore) {
		rest.until = rest.nothingBefore
	}
}

// step runs one step of the worker with the given index, due or not. If the
// process dies in it, the next process takes that step again.
func (r *rig) step(index int) (processor.Outcome, error) {
	for {
		outcome := r.run(r.rests[index], (*processor.Worker).Step)
		if !r.died() {
			return outcome, nil
		}
		if err := r.recover(); err != nil {
			return outcome, err
		}
	}
}

// recover starts a new process after a crash.
func (r *rig) recover() error {
	r.keys.owe(r.keys.unsettled(r.store))
	return r.restart()
}

func (r *rig) run(rest *rest, step func(*processor.Worker, context.Context) processor.Outcome) processor.Outcome {
	r.keys.beginStep()
	rest.seen, rest.woken = r.store.head(), false
	outcome := step(rest.worker, r.backend.life)
	rest.outcome, rest.until = outcome, r.now.Add(outcome.Delay)
	rest.nothingBefore = r.now.Add(max(outcome.Delay, outcome.NothingBefore))
	if outcome.Read == 0 || rest.worker.Companion {
		return outcome
	}
	tally := r.last.tally(rest.worker.Name)
	tally.read, tally.handled, tally.failed = tally.read+outcome.Read, tally.handled+outcome.Handled, tally.failed+outcome.Failed
	rest.lastBatch = r.keys.uses
	if rest.handled == nil {
		rest.handled = map[string]time.Time{}
	}
	// Items past Read lost their queued writes, and count as never tried.
	for _, d := range r.keys.deliveries[:min(outcome.Read, len(r.keys.deliveries))] {
		if rest.handled[d.item] = r.now; d.failed {
			delete(rest.handled, d.item)
		}
	}
	return outcome
}

// redeliver hands the named worker its last batch again, and fails if an effect
// then takes another key.
func (r *rig) redeliver(name string) error {
	rest := r.rests[r.indexOf(name)]
	if rest.worker.Spec.Redeliver == nil || rest.handled == nil {
		if r.crash.disturbs() {
			return nil // the last batch went with its process
		}
		return fmt.Errorf("%s has nothing to redeliver: let a batch take up an item first, with no restart since", name)
	}
	r.keys.owe(rest.lastBatch)
	if outcome := r.run(rest, (*processor.Worker).Redeliver); outcome.Stopped && outcome.Read == 0 {
		return fmt.Errorf("%s is stopped, so nothing is redelivered: restart it first with WhenInstructed", name)
	}
	if r.died() {
		return r.recover()
	}
	return r.keys.audit()
}

// execute runs a command from outside. A caller whose process died finds out
// what became of it, and sends it again only if it was lost.
func (r *rig) execute(send func(context.Context) (dcb.Result, error)) error {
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
func (r *rig) status(name string) ops.Status {
	r.t.Helper()
	r.rest(name)
	status, err := r.runtime.Status(r.backend.life, name)
	r.must(err)
	if status.State == ops.StateUnassigned {
		status.State = ops.StateRunning // it takes its lease at its first step
	}
	return status
}

// items returns the named processor's to-do items that have a status; "" is any.
func (r *rig) items(name, status string) (items []ops.Item, err error) {
	request := ops.ItemsRequest{Processor: name, Status: status, Limit: ops.MaxItemsPerPage}
	for {
		page, err := r.runtime.Items(r.backend.life, request)
		if items = append(items, page.Items...); err != nil || page.Next == "" {
			return items, err
		}
		request.Cursor = page.Next
	}
}
