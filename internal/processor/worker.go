package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/feed"
	"github.com/duly-go/duly/ops"
)

// A Worker supervises one processor on one instance.
type Worker struct {
	Spec
	runtime *Runtime
	// Three things end the wait between steps: an event that matches the Query, an
	// instruction, and a call of Wake.
	events          *feed.Subscription
	instructionFeed instructionFeed
	wake            chan struct{}
	// deployed says that Spec.Deploy has succeeded. The runtime's deploying guards it.
	deployed bool
	// active is false between steps.
	active atomic.Bool

	// Only the stepping goroutine touches these.
	leadership *leadership  // nil without the lease
	honoured   dcb.Position // the last hand-over that this instance gave way to

	// mu guards status, which holds what the outcomes so far add up to.
	mu     sync.Mutex
	status ops.Status
}

func newWorker(r *Runtime, spec Spec) *Worker {
	w := &Worker{Spec: spec, runtime: r, wake: make(chan struct{}, 1)}
	w.instructionFeed.Subscription = r.Feed.Subscribe(instructionsOf(spec.Name))
	w.instructionFeed.current.Store(&Instructions{})
	return w
}

// Instructions returns the effect of the instructions up to head, at least.
func (w *Worker) Instructions(ctx context.Context, head dcb.Position) (*Instructions, error) {
	instructions, err := w.instructionFeed.through(ctx, head)
	if err == nil && w.Companion && instructions.Stoppage != nil {
		running := *instructions
		running.Stoppage = nil
		return &running, nil
	}
	return instructions, err
}

// Origin returns the head of a lifecycle event that happens now.
func (w *Worker) Origin() ops.Origin {
	return ops.Origin{Processor: w.Name, Kind: w.Kind, Instance: w.runtime.Instance, At: w.runtime.Now()}
}

// Emit sends a lifecycle event to the listeners. A companion leaves all but
// skips to the processor that it serves.
func (w *Worker) Emit(event ops.Event) {
	if _, skip := event.(ops.Skipped); skip || !w.Companion {
		w.runtime.emit(event)
	}
}

// Wake asks for a step, whatever wait the last one asked for.
func (w *Worker) Wake() { signal(w.wake) }

// Step takes the lease if need be and runs one step on the caller's goroutine.
// It is for a runtime that is not started.
func (w *Worker) Step(ctx context.Context) Outcome { return w.stepInline(ctx, w.Spec.Step) }

// Redeliver is [Worker.Step] for the processor's [Spec.Redeliver].
func (w *Worker) Redeliver(ctx context.Context) Outcome { return w.stepInline(ctx, w.Spec.Redeliver) }

func (w *Worker) stepInline(ctx context.Context, step func(context.Context, StepInput) Outcome) Outcome {
	w.runtime.stepped.Store(true)
	if w.leadership == nil {
		if err := w.acquire(ctx); err != nil {
			return StepInput{}.Fail(err)
		}
	}
	w.leadership.inline = true
	var outcome Outcome
	if err := Guard(func() error { outcome = w.step(ctx, step); return nil }); err != nil {
		return w.panicked(err)
	}
	if outcome.Resigned {
		w.drain(ctx, true)
		w.Resign()
	}
	return outcome
}

func (w *Worker) step(ctx context.Context, step func(context.Context, StepInput) Outcome) Outcome {
	w.active.Store(true)
	defer w.active.Store(false)
	w.events.Drain()
	w.instructionFeed.Drain()
	select {
	case <-w.wake:
	default:
	}
	began := time.Now()
	input, err := w.readInput(ctx)
	var outcome Outcome
	switch {
	case err != nil:
		outcome = input.Fail(err)
	case w.mustHandOver(input):
		w.drain(ctx, true)
		return Outcome{Resigned: true, Delay: handOverPause}
	case input.Instructions.Stoppage != nil:
		return w.stepStopped(ctx, input)
	case w.leadership.unstoredStop != nil:
		w.announce(input.Instructions)
		outcome = *w.leadership.unstoredStop
	default:
		w.announce(input.Instructions)
		w.leadership.instructed, w.leadership.stepped = input.Instructions.Latest, true
		outcome = step(ctx, input)
	}
	// Neither shutdown nor a lost lease is a failure of the processor.
	if ctx.Err() != nil || errors.Is(outcome.Err, ErrStopping) {
		return Outcome{Resigned: true}
	}
	if errors.Is(outcome.Err, dcb.ErrFenced) {
		return Outcome{Resigned: true, Delay: fencedPause}
	}
	w.record(outcome, cmp.Or(outcome.Took, time.Since(began)))
	if outcome.Stop {
		return w.stopItself(ctx, outcome)
	}
	return outcome
}

// stepStopped lets the stop take hold once no call is running. Each that ends
// brings another step, and so does a restart.
func (w *Worker) stepStopped(ctx context.Context, input StepInput) Outcome {
	if busy := w.drain(ctx, false); busy {
		return Outcome{Delay: Forever, Hold: true}
	}
	w.announce(input.Instructions)
	outcome := Outcome{Delay: Forever, Hold: true}
	if w.WhileStopped != nil {
		if err := w.WhileStopped(ctx, input); err != nil {
			outcome = Outcome{Err: err, Delay: maxFaultDelay, Hold: true}
			w.record(outcome, 0)
		}
	}
	outcome.Stopped = true
	return outcome
}

// panicked ends a step that did not return. The next begins afresh.
func (w *Worker) panicked(err error) Outcome {
	outcome := StepInput{Failures: w.leadership.failures}.Fail(err)
	w.leadership.stepped = false
	w.record(outcome, 0)
	return outcome
}

func (w *Worker) readInput(ctx context.Context) (input StepInput, err error) {
	r, t := w.runtime, w.leadership
	input = StepInput{Fence: t.fence, Failures: t.failures, Inline: t.inline}
	if !w.Leased {
		input.Head, err = r.Store.Wait(ctx, -1)
	} else if err = r.Deploy(ctx); err == nil {
		input.Head, err = r.Store.Head(ctx)
	}
	if err != nil {
		return input, err
	}
	input.Instructions, err = w.Instructions(ctx, input.Head)
	if err != nil {
		return input, err
	}
	if t.since < 0 {
		t.since = input.Head
	}
	input.Fresh = !t.stepped || input.Instructions.Latest != t.instructed
	seen, latest := max(input.Head, input.Instructions.position), input.Instructions.Latest
	input.Interrupted = func() bool {
		return r.stopping.Err() != nil || w.instructionFeed.MatchesAfter(seen) && w.instructedSince(ctx, latest)
	}
	return input, nil
}

// drain reports the calls that earlier steps began. One of them may yet ask for a
// stop, which must hold on whichever instance comes next.
func (w *Worker) drain(ctx context.Context, wait bool) (busy bool) {
	if w.Drain == nil {
		return false
	}
	var outcome Outcome
	// The next step meets the same panic, and reports it.
	_ = Guard(func() error {
		outcome, busy = w.Drain(ctx, wait)
		return nil
	})
	if outcome.Read > 0 || outcome.Failure != nil {
		w.record(outcome, outcome.Took)
	}
	if outcome.Stop && ctx.Err() == nil {
		w.stopItself(ctx, outcome)
	}
	return busy
}

// announce tells listeners of a change between running and stopped.
func (w *Worker) announce(instructions *Instructions) {
	t, stoppage := w.leadership, instructions.Stoppage
	switch {
	case stoppage != nil && t.announced != ops.StateStopped:
		t.announced = ops.StateStopped
		w.Emit(ops.Stopped{Origin: w.Origin(), By: stoppage.By, Reason: stoppage.Reason})
	case stoppage == nil && t.announced != ops.StateRunning:
		restarted := t.announced == ops.StateStopped
		t.announced = ops.StateRunning
		w.Emit(ops.Started{Origin: w.Origin(), Restarted: restarted, Settings: maps.Clone(w.Settings)})
	}
	if stoppage != nil {
		t.unstoredStop, t.failures = nil, 0
	}
}

// stopItself stores the stop that a step asked for. Until that succeeds no
// further step runs, so the item that needs a person is not handled again.
func (w *Worker) stopItself(ctx context.Context, outcome Outcome) Outcome {
	stop := ops.Instruction{Action: ops.Stop, Processor: w.Name, By: w.Name, Reason: clip(outcome.Err.Error()), Event: outcome.StalledOn}
	call := command.Call{Options: dcb.Options{Actor: w.Name, Channel: string(w.Kind)}, Fence: w.leadership.fence}
	position, err := w.runtime.store(ctx, stop, call)
	if errors.Is(err, dcb.ErrFenced) {
		return Outcome{Resigned: true}
	}
	if err != nil {
		w.leadership.unstoredStop = &Outcome{Stop: true, Err: outcome.Err, StalledOn: outcome.StalledOn, Failures: outcome.Failures + 1}
		return StepInput{Failures: outcome.Failures}.Fail(fmt.Errorf("store the stop: %w", err))
	}
	w.leadership.unstoredStop = nil
	if instructions, err := w.Instructions(ctx, position); err == nil {
		w.announce(instructions)
	}
	outcome.Stopped, outcome.Delay, outcome.Hold = true, Forever, true
	return outcome
}

func (w *Worker) record(outcome Outcome, took time.Duration) {
	w.leadership.failures = outcome.Failures
	failure := outcome.Failure
	if failure == nil && outcome.Err != nil {
		failure = &ops.Failure{Error: outcome.Err.Error(), Event: outcome.StalledOn}
	}
	w.mu.Lock()
	status := &w.status
	status.Position = max(status.Position, outcome.Position)
	status.ItemsHandled += int64(outcome.Handled)
	status.ItemsFailed += int64(outcome.Failed)
	status.ConsecutiveFailedBatches, status.StalledOn = outcome.Failures, outcome.StalledOn
	if failure != nil {
		status.LastFailure = &ops.Failure{Error: clip(failure.Error), At: w.runtime.Now(), Item: failure.Item, Event: failure.Event}
	}
	w.mu.Unlock()

	if outcome.Read > 0 {
		w.Emit(ops.Processed{
			Origin: w.Origin(), Read: outcome.Read, Handled: outcome.Handled, Failed: outcome.Failed,
			Position: outcome.Position, Duration: took,
		})
	}
	if outcome.Err != nil {
		w.Emit(ops.Failed{
			Origin: w.Origin(), Err: outcome.Err, ConsecutiveFailedBatches: outcome.Failures,
			FailedAt: outcome.StalledOn, Delay: outcome.Delay,
		})
	}
}

// clip keeps an error's text to what a status or a stop can carry.
func clip(text string) string { return fmt.Sprintf("%.2000s", text) }
