package itemloop

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// A Loop is a list being worked through in one app. Each step settles the batches
// that have ended and starts new ones, which run on after it.
type Loop[K ID, V any] struct {
	config  Config[K, V]
	runtime *processor.Runtime
	worker  *processor.Worker
	batches batchSet[K, V]
	gate    gate
	// waitStatus is what the last step has to say to operators.
	waitStatus atomic.Pointer[waitStatus]

	// Only the stepping goroutine touches the rest.

	core core[K, V]
	// unsettled are the claims that have ended, until the list has read up to wrote.
	unsettled []*claim[K, V]
	wrote     dcb.Position
	// report gathers what the next outcome has to count.
	report   processor.Outcome
	failures int
	// anew says that the core has forgotten the list.
	anew bool
	// fence, instructed and restarted are those of the last fresh step.
	fence                 dcb.Fence
	instructed, restarted dcb.Position
	bookmark              bookmark
	inline                inline[K, V]
}

type waitStatus struct {
	stuck   int
	waiting *ops.Wait
}

// Define makes the loop of a processor. The spec's Inspect, if any, runs after the loop's own.
func Define[K ID, V any](r *processor.Registry, spec processor.Spec, config Config[K, V]) *Loop[K, V] {
	config.check(r, fmt.Sprintf("%s %q", strings.ReplaceAll(string(spec.Kind), "-", " "), spec.Name))
	spec.Settings = config.describe(spec.Settings)
	config.setDefaults()
	l := &Loop[K, V]{config: config, runtime: r.Runtime, bookmark: bookmark{name: spec.Name, runtime: r.Runtime}}
	sequential := config.Workers == 1 && config.Lane == nil
	l.core.rules = rules{
		workers: config.Workers, batchSize: config.BatchSize, sequential: sequential,
		paceRounds: sequential && !config.NoRoundBackoff, stayDelay: config.Poll, backoff: l.backoff,
	}
	l.core.Order, l.core.rate.Rate, l.gate.rate.Rate = config.Order, config.Rate, config.Rate
	l.gate.rate.margin = min(config.Rate.Per/100, catchUp)
	if config.Lane != nil {
		l.core.laneOf = l.config.laneOf
	} else {
		l.core.Strict = false
	}
	l.batches.changed = make(chan struct{}, 1)
	l.waitStatus.Store(&waitStatus{})

	inspect := spec.Inspect
	spec.Inspect = func(status *ops.Status) {
		l.inspect(status)
		if inspect != nil {
			inspect(status)
		}
	}
	spec.Leased, spec.Step, spec.Drain, spec.Redeliver, spec.Running = true, l.step, l.drain, l.redeliver, l.batches.items
	l.worker = r.Define(spec)
	return l
}

// Holds reports whether an item is in a batch that has not ended. It is for Config.Before.
func (l *Loop[K, V]) Holds(id K) bool {
	n := l.core.nodes[id]
	return n != nil && n.running && !n.returned
}

func (l *Loop[K, V]) step(ctx context.Context, input processor.StepInput) processor.Outcome {
	l.failures = input.Failures
	if input.Inline {
		return l.stepInline(ctx, input)
	}
	l.core.rate.margin = l.gate.rate.margin
	return l.advance(ctx, input, l.config.Workers)
}

// advance settles what has ended, and starts up to most batches.
func (l *Loop[K, V]) advance(ctx context.Context, input processor.StepInput, most int) processor.Outcome {
	l.collect()
	if input.Fresh {
		l.forget(input)
	}
	if fenced := l.batches.fenced(input.Fence); fenced != nil {
		return input.Fail(fenced)
	}
	input.Head = max(input.Head, l.wrote)
	if l.report.Stop {
		l.settleOnly(ctx, input.Head, l.paceTime(input))
		return l.outcome(pause{})
	}
	if l.config.Before != nil {
		if early := l.config.Before(ctx, &input); early != nil {
			return l.fail(*early)
		}
	}
	if err := l.bookmark.load(ctx); err != nil {
		return l.fail(input.Fail(err))
	}
	p, err := l.work(ctx, input, most)
	if err != nil {
		return l.fail(input.Fail(fmt.Errorf("read the to-do list: %w", err)))
	}
	idle := l.core.busy == 0 && p.delay > 0 && p.reason != ops.WaitRate
	if err := l.bookmark.move(ctx, input, l.wrote, l.paceTime(input), idle); err != nil {
		fault := input.Fail(err)
		if p.hold && p.delay != never {
			fault.Delay = max(fault.Delay, p.delay) // a backoff is still owed, whichever fault came after it
		}
		return l.fail(fault)
	}
	return l.outcome(p)
}

// forget is for a step before which anything may have happened.
func (l *Loop[K, V]) forget(input processor.StepInput) {
	l.anew, l.bookmark.known = true, false
	// A step that has panicked is no reason to call the other system any sooner.
	if input.Fence != l.fence || input.Instructions.Latest != l.instructed {
		l.fence, l.instructed = input.Fence, input.Instructions.Latest
		l.core.forgetPacing()
	}
	if input.Instructions.Restart != l.restarted {
		l.restarted = input.Instructions.Restart
		l.gate.open()
	}
}

// paceTime is the time for waits of the whole loop. It is not the app's, which
// may jump or stand still.
func (l *Loop[K, V]) paceTime(input processor.StepInput) time.Time {
	if input.Inline {
		return l.runtime.Now()
	}
	return time.Now()
}

func (l *Loop[K, V]) work(ctx context.Context, input processor.StepInput, most int) (pause, error) {
	c := &l.core
	if c.free() == 0 && len(l.unsettled) == 0 {
		return pause{delay: never, hold: true}, nil
	}
	for limit := max(c.batchSize, c.free()) + len(c.nodes); ; limit *= 2 {
		if err := l.read(ctx, input.Head, limit); err != nil {
			return pause{}, err
		}
		now := l.paceTime(input)
		l.settle(now)
		c.quietUntil = l.gate.quietUntil()
		// The read may have been slow, so a stop may have come since the step began.
		for ; most > 0 && !input.Interrupted(); most-- {
			picked := c.pick(now)
			if picked == nil {
				break
			}
			l.start(ctx, input, picked)
		}
		if most == 0 || !c.lacksItems(now) {
			return c.pause(now), nil
		}
	}
}

// read shows the core the list. After a long catch-up it looks once more, since an
// item may have been removed meanwhile.
func (l *Loop[K, V]) read(ctx context.Context, position dcb.Position, limit int) error {
	for range 2 {
		began := time.Now()
		request := reading{position: position, now: l.runtime.Now(), limit: limit, anew: l.anew, deferred: l.core.Strict}
		v, err := l.config.List.read(ctx, request)
		if err != nil {
			return err
		}
		l.anew, l.report.Position = false, v.position
		l.core.update(v, request.now)
		position = l.runtime.Seen()
		if !l.config.Pure || position <= v.position || time.Since(began) < slowAfter {
			break
		}
	}
	return nil
}

func (l *Loop[K, V]) settle(now time.Time) {
	claims := l.unsettled
	if len(claims) == 0 {
		return
	}
	l.unsettled = nil
	failures, err := l.core.settle(claims, l.failures, now)
	if !l.report.Stop { // which has its own error and count
		l.failures, l.report.Err = failures, err
	}
}

// settleOnly is for a loop that begins nothing more. If the list does not answer,
// a later step takes the items back as if they had not been tried.
func (l *Loop[K, V]) settleOnly(ctx context.Context, position dcb.Position, now time.Time) {
	if len(l.unsettled) == 0 {
		return
	}
	if ctx.Err() == nil && l.read(ctx, position, l.core.batchSize+len(l.core.nodes)) == nil {
		l.settle(now)
		l.report.Delay = max(l.core.outage.until.Sub(now), 0)
	}
	for _, ended := range l.unsettled {
		clear(ended.results)
	}
}

// collect takes in the batches that have ended.
func (l *Loop[K, V]) collect() {
	ended, late, overdue := l.batches.takeNews()
	for _, b := range late {
		l.core.endProbe(b.claim)
		b.probe = false
	}
	for _, b := range ended {
		b.count(&l.report)
		for _, n := range b.nodes {
			n.returned = true
		}
		l.wrote = max(l.wrote, b.out.wrote)
		if b.nodes != nil {
			l.unsettled = append(l.unsettled, b.claim)
		}
	}
	if overdue != nil {
		l.report.Failure = overdue
	}
}

// backoff falls back on the default if the user's function panics.
func (l *Loop[K, V]) backoff(failures int, cause error) time.Duration {
	wait, err := Delay(l.config.Backoff, failures, cause)
	if err != nil {
		l.report.Failure = &ops.Failure{Error: fmt.Sprintf("%v; the default wait applies, since the backoff failed: %v", cause, err)}
	}
	return wait
}

// drain does not count overdue calls among those in flight.
func (l *Loop[K, V]) drain(ctx context.Context, wait bool) (outcome processor.Outcome, busy bool) {
	for wait && l.batches.awaited() {
		<-l.batches.changed
	}
	busy = l.batches.awaited()
	l.collect()
	l.settleOnly(ctx, l.wrote, time.Now())
	if !busy {
		l.bookmark.finish(ctx, l.wrote)
		l.core.forgetPacing()
		l.anew = true
		l.waitStatus.Store(&waitStatus{})
	}
	return l.takeReport(), busy
}
