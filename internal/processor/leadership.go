package processor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/ops"
)

// handOverPause is how long an instance that gave way stays out of the election.
const handOverPause = 3 * time.Second

// fencedPause keeps a worker from spinning if it is fenced again and again.
const fencedPause = 250 * time.Millisecond

// A leadership is a worker's time in charge: one acquisition of its lease, or the
// whole life of a worker that needs none. Nothing in it outlasts the lease.
type leadership struct {
	lease leader.Lease
	fence dcb.Fence
	// since is the head at its first step, or negative before that.
	since dcb.Position
	// instructed is the newest instruction that a step has been given.
	instructed dcb.Position
	// stepped is false until a step has begun, and again after one has panicked.
	stepped bool
	// inline says that the harness takes the steps.
	inline bool
	// failures is that of the last outcome.
	failures int
	// announced is the state that listeners were last told of.
	announced ops.State
	// unstoredStop is a stop that a step asked for, until the store has taken it.
	unstoredStop *Outcome
}

func (w *Worker) acquire(ctx context.Context) error {
	t := &leadership{since: -1}
	if w.Leased {
		lease, err := w.runtime.Elector.Acquire(ctx, leader.Candidate{Lease: w.Name, Instance: w.runtime.Instance, Spread: w.Spread})
		if err != nil {
			return fmt.Errorf("acquire the lease: %w", err)
		}
		t.lease, t.fence = lease, lease.Fence()
		w.Emit(ops.LeaseAcquired{Origin: w.Origin(), Token: t.fence.Token})
	}
	w.leadership = t
	w.setLeader(true)
	return nil
}

// Resign ends the worker's leadership, so that its next step starts afresh.
func (w *Worker) Resign() {
	t := w.leadership
	if t == nil {
		return
	}
	w.leadership = nil
	w.setLeader(false)
	if t.lease != nil {
		t.lease.Release()
		w.Emit(ops.LeaseReleased{Origin: w.Origin()})
	}
}

func (w *Worker) setLeader(leads bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status.Leader, w.status.ConsecutiveFailedBatches, w.status.StalledOn = leads, 0, ""
}

// mustHandOver reports whether this instance held the lease when a hand-over
// was asked for, or has just got a lease that is meant for another.
func (w *Worker) mustHandOver(input StepInput) bool {
	asked := input.Instructions.handOver
	if !w.Leased || asked.position <= w.honoured || asked.to == w.runtime.Instance {
		return false
	}
	if asked.position > w.leadership.since || asked.to != "" && w.runtime.Now().Sub(asked.at) < handOverPause {
		w.honoured = asked.position
		return true
	}
	return false
}

// run is the goroutine shell around the steps.
func (w *Worker) run() {
	r := w.runtime
	for failures := 0; r.stopping.Err() == nil; {
		var pause time.Duration
		if err := w.acquire(r.stopping); err == nil {
			failures, pause = 0, w.lead()
		} else if r.stopping.Err() == nil {
			outcome := StepInput{Failures: failures}.Fail(err)
			failures, pause = outcome.Failures, outcome.Delay
			w.recordWithoutLease(outcome)
		}
		sleep(r.stopping, pause)
	}
	if w.Finish != nil && r.working.Err() == nil {
		w.active.Store(true)
		defer w.active.Store(false)
		w.Finish(r.working)
	}
}

func (w *Worker) recordWithoutLease(outcome Outcome) {
	w.leadership = &leadership{}
	w.record(outcome, 0)
	w.leadership = nil
}

// lead steps until the leadership ends, and returns how long to wait before
// it asks for the lease again.
func (w *Worker) lead() time.Duration {
	ctx, cancel := context.WithCancel(w.runtime.working)
	var helpers sync.WaitGroup
	defer w.Resign()
	defer helpers.Wait()
	defer cancel()

	changed := make(chan struct{}, 1)
	if lease := w.leadership.lease; lease != nil {
		helpers.Go(func() { w.watch(ctx, cancel, lease) })
		helpers.Go(func() { w.report(ctx, lease, changed) })
		changed <- struct{}{}
	}
	var pause time.Duration
	// One guard serves many steps, since each costs a goroutine and its stack.
	for {
		err := Guard(func() error { pause = w.steps(ctx, changed); return nil })
		if err == nil {
			break
		}
		outcome := w.panicked(err)
		signal(changed)
		w.waitForWork(ctx, outcome)
	}
	if w.runtime.stopping.Err() == nil {
		cancel() // the lease is gone, or going
	}
	w.drain(ctx, true)
	return pause
}

func (w *Worker) steps(ctx context.Context, changed chan<- struct{}) time.Duration {
	for w.runtime.stopping.Err() == nil && ctx.Err() == nil {
		outcome := w.step(ctx, w.Spec.Step)
		if outcome.Resigned {
			return outcome.Delay
		}
		signal(changed)
		w.waitForWork(ctx, outcome)
	}
	return 0
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// watch cancels the running step when the lease is lost. It also frees the lease
// at a stop's deadline, when a handler that ignores its context would keep it.
func (w *Worker) watch(ctx context.Context, cancel context.CancelFunc, lease leader.Lease) {
	select {
	case <-lease.Lost():
		cancel()
	case <-ctx.Done():
	}
	if w.runtime.working.Err() != nil {
		lease.Release()
	}
}

func (w *Worker) waitForWork(ctx context.Context, outcome Outcome) {
	if outcome.Delay <= 0 {
		return
	}
	timer := time.NewTimer(outcome.Delay)
	defer timer.Stop()
	events := w.events.Wake()
	if outcome.Hold {
		events = nil
	}
	for {
		select {
		case <-w.instructionFeed.Wake():
			if !w.instructedSince(ctx, w.leadership.instructed) {
				continue
			}
		case <-events:
		case <-w.wake:
		case <-timer.C:
		case <-ctx.Done():
		case <-w.runtime.stopping.Done():
		}
		return
	}
}

// instructedSince tells a real instruction from the feed's false alarm after
// a flood of events, which must not cut a backoff or a batch short.
func (w *Worker) instructedSince(ctx context.Context, latest dcb.Position) bool {
	instructions, err := w.Instructions(ctx, w.runtime.Feed.Head())
	return err != nil || instructions.Latest != latest
}

func sleep(ctx context.Context, pause time.Duration) {
	if pause <= 0 {
		return
	}
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
}
