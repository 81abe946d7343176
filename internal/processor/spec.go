// Package processor is the one supervisor of all loops, through
// which they are registered and stepped.
//
// A loop is a synchronous [Spec.Step]. Its [Worker] does the rest: it holds the
// lease, obeys operator instructions, contains panics, keeps the status and
// sleeps between steps. A started [Runtime] gives each worker a goroutine; the
// test harness calls [Worker.Step] instead, and so runs the same code.
package processor

import (
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// A Spec describes a processor to its supervisor. Only Name, Kind and Step are
// required. It may be amended until the runtime is built.
type Spec struct {
	Name string
	Kind ops.Kind
	// Leased runs it on one instance at a time; Spread is as in leader.Candidate.
	Leased, Spread bool
	// Companion marks a worker that serves the processor of the same name on every
	// instance, and is not shown apart from it. It shares that processor's
	// instructions, but keeps running through a stop.
	Companion bool
	// Query selects the events that wake it.
	Query    dcb.Query
	Settings map[string]string
	// Actions are the instructions it takes beside stop, restart and hand-over.
	Actions []ops.Action

	// Step does one batch. It is never called concurrently with itself.
	Step func(context.Context, StepInput) Outcome
	// Drain is for a processor whose steps leave calls running. It reports those that
	// have ended, with wait after all have, and whether any is left. That comes
	// before a stop takes hold or the lease is given up.
	Drain func(ctx context.Context, wait bool) (outcome Outcome, busy bool)
	// WhileStopped, if set, runs in the place of Step after each instruction.
	WhileStopped func(context.Context, StepInput) error
	// Redeliver repeats the last batch, as a crash just after its writes would.
	Redeliver func(context.Context, StepInput) Outcome
	// Deploy succeeds once on each instance, before that instance's first write.
	Deploy func(context.Context) error
	// Finish runs after the last step, when a started app stops.
	Finish func(context.Context)

	// The rest are called from any goroutine.

	// Inspect fills in what the processor knows better than its last outcome.
	Inspect func(*ops.Status)
	// Items lists its to-do items. The request's limit is always set.
	Items func(context.Context, ops.ItemsRequest) (ops.ItemsPage, error)
	// Accept may refuse an instruction before it is stored, or carry it out.
	Accept func(context.Context, ops.Instruction) error
	// Running names the items whose calls are in flight, oldest first.
	Running func() []string
}

// A StepInput is what a step is given.
type StepInput struct {
	// Head was the newest position when the step began: of the whole deployment
	// for a leased processor, of the local copy for any other.
	Head  dcb.Position
	Fence dcb.Fence
	// Instructions is the effect of all instructions up to Head.
	Instructions *Instructions
	// Fresh says that others may have worked since the last step, or an operator
	// has stepped in, so cursors and pacing kept in memory are void.
	Fresh bool
	// Failures is that of the last outcome.
	Failures int
	// Interrupted reports that the step should begin no further item. Calls that
	// outlast the step may ask it too.
	Interrupted func() bool
	// Inline says that no goroutine runs the worker, so the step must leave no
	// call running, and only the app's clock tells the time.
	Inline bool
}

// An Outcome is what a step did, and when the next is wanted.
type Outcome struct {
	// Read counts the items or events taken up; 0 makes it an idle step.
	Read, Handled, Failed int
	// Took is how long those took, if not as long as the step.
	Took time.Duration
	// Position is how far the processor has read, if the step got to know.
	Position dcb.Position
	// Err is set if the step failed and made no progress.
	Err error
	// Failure is the step's last failure, with or without progress. Left nil, it
	// is made from Err.
	Failure *ops.Failure
	// Failures counts the failed rounds since the last progress.
	Failures  int
	StalledOn dcb.EventID
	// Stop asks for a durable stop, with Err as the reason.
	Stop bool
	// Delay is the longest wait before the next step.
	Delay time.Duration
	// Hold keeps new events from ending that wait. Instructions still do.
	Hold bool
	// NothingBefore, if longer than Delay, says that Delay is only a poll, and that
	// without an event no step finds work any sooner than this.
	NothingBefore time.Duration

	// Stopped and Resigned are set by the worker: the processor is stopped, or
	// must give up its lease.
	Stopped, Resigned bool
}

// Forever is the delay of a processor that only events need wake.
const Forever = 24 * time.Hour

// maxFaultDelay is the longest wait after a passing fault.
const maxFaultDelay = 5 * time.Second

// Fail returns the outcome of a step that met a passing fault, such as a store
// that does not answer.
func (t StepInput) Fail(err error) Outcome {
	failures := t.Failures + 1
	return Outcome{Err: err, Failures: failures, Delay: Doubling(100*time.Millisecond, maxFaultDelay, failures), Hold: true}
}

// Doubling returns first for the first failure, and twice as much for each
// further one, up to limit.
func Doubling(first, limit time.Duration, failures int) time.Duration {
	delay := first
	for ; failures > 1 && delay < limit; failures-- {
		delay += min(delay, limit-delay)
	}
	return min(delay, limit)
}
