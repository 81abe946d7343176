package dulytest

import (
	"cmp"
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// Running holds the steps of the tests in which processors run.
type Running[T any] struct {
	Scenario[T]
}

// WhenSettled runs every processor until none has anything to do at the present
// time. It fails on work that never ends, and on a to-do item that is still due
// after it was handled without an error. A processor that fails is left waiting
// for its next try.
func (s *Running[T]) WhenSettled() T {
	s.harness.t.Helper()
	return s.WhenTimePasses(0)
}

// WhenTimePasses moves the clock on, and settles at every moment on the way at
// which something falls due: an item, a retry or a poll.
func (s *Running[T]) WhenTimePasses(duration time.Duration) T {
	s.harness.t.Helper()
	s.harness.when()
	s.harness.must(s.harness.pass(duration))
	return s.self
}

// WhenInstructed gives an operator's instruction, and settles. By and Reason may
// be left out, and so may the Event of a skip, which is then the one that the
// processor is stalled on. Processor may be left out except in an [AppTest].
func (s *Running[T]) WhenInstructed(instruction ops.Instruction) T {
	r := s.harness
	r.t.Helper()
	r.when()
	if _, wholeApp := any(s.self).(*AppTest); !wholeApp && instruction.Processor == "" {
		instruction.Processor = r.subject()
	}
	status := r.status(instruction.Processor)
	instruction.By, instruction.Reason = cmp.Or(instruction.By, harnessName), cmp.Or(instruction.Reason, "a test")
	if instruction.Action == ops.Skip && instruction.Event == "" {
		r.expect(status.StalledOn != "", "%s is not stalled on an event, so there is nothing to skip", status.Name)
		instruction.Event = status.StalledOn
	}
	r.must(r.execute(func(ctx context.Context) (dcb.Result, error) {
		if instruction.Action == ops.Skip && r.status(status.Name).StalledOn == "" {
			// A stall is known only in memory, so a new process must meet it again.
			if _, err := r.drain(nil); err != nil {
				return dcb.Result{}, err
			}
		}
		return dcb.Result{}, r.app.Instruct(ctx, instruction)
	}))
	r.unasserted = nil
	r.must(r.last.err)
	r.must(r.pass(0))
	return s.self
}

// AllowingItemsToStay lets the test settle although an item is still due after
// it was handled, as when a handler asks another system until that is ready.
func (s *Running[T]) AllowingItemsToStay() T {
	s.harness.itemsMayStay = true
	return s.self
}

// WithCallOrder picks another of the orders in which concurrent calls write and
// end. The same seed gives the same order, and the default is 0.
// Say it before the first When.
func (s *Running[T]) WithCallOrder(seed uint64) T {
	s.harness.callOrder = seed
	if s.harness.process != nil {
		s.harness.runtime.Seed = seed
	}
	return s.self
}

func (r *harness) expectStopped(name string, want bool) {
	r.t.Helper()
	stoppage := r.status(name).StoppedBy
	r.expect(stoppage != nil || !want, "%s is still running, want it stopped", name)
	if stoppage != nil {
		r.expect(want, "%s was stopped by %s (%s), want it running", name, stoppage.By, stoppage.Reason)
	}
}

func (r *harness) expectWaiting(name string, want ops.WaitReason) {
	r.t.Helper()
	var got ops.WaitReason
	if waiting := r.status(name).Waiting; waiting != nil {
		got = waiting.Reason
	}
	r.expect(got == want, "%s waits for %q, want %q", name, got, want)
}

func (r *harness) expectFailure(name, text string) {
	r.t.Helper()
	r.expect(r.then().failedWith(name, text), "%s did not fail with an error that holds %q", name, text)
}

func (r *harness) expectDelay(name string, want time.Duration) {
	r.t.Helper()
	r.then()
	var delay time.Duration
	if wait := r.waitOf(name); wait.until.After(r.now) {
		delay = wait.until.Sub(r.now)
	}
	r.expect(delay == want, "%s runs next in %s, want %s", name, delay, want)
}
