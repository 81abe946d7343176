package schedule

import (
	"context"
	"fmt"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

type item = automation.Item[string, Tick]

// A runner is a schedule at work in one app, as an ordinary automation.
type runner struct {
	Schedule
	runtime *processor.Runtime
	own     timetable

	// Only the stepping goroutine touches these.
	adopted  bool
	nextTick time.Time
	// known is the calendar as of the head knownAt.
	known   calendar
	knownAt dcb.Position
}

func (r *runner) attach(registry *processor.Registry) {
	loop := automation.New(r.name, tickList{r}, r.handleItem)
	// A tick wakes the loop itself. The poll only catches a clock that was set.
	loop.Pacing = automation.Pacing{BatchSize: 1, IdlePollInterval: time.Minute, DelayBeforeNextBatch: r.Backoff}
	if r.OnFailure != nil {
		loop.OnFailure = r.onFailure
	}
	worker := registry.Add(loop)[0]
	worker.Query, worker.Deploy, worker.Items = progressOf(r.name), r.deploy, r.items
	worker.Settings = map[string]string{"cron": r.config.Cron, "zone": r.config.Zone, "missed": string(r.config.Missed)}
	if r.config.Missed == Skip {
		worker.Settings["grace"] = r.config.Grace.String()
	}
	batch := worker.Spec.Step
	worker.Spec.Step = func(ctx context.Context, turn processor.Turn) processor.Outcome { return r.step(ctx, turn, batch) }
}

func (r *runner) deploy(ctx context.Context) error {
	// The local copy answers without a quorum.
	if c, err := r.calendar(ctx); err == nil && len(c.Rules) > 0 {
		return nil
	}
	_, err := r.record(ctx, deploySchedule{name: r.name, config: r.config}, dcb.Fence{})
	return err
}

func (r *runner) record(ctx context.Context, system dcb.Command, fence dcb.Fence) (dcb.Result, error) {
	call := command.Call{Options: dcb.Options{Actor: r.name, Channel: string(ops.Automation)}, Fence: fence}
	return r.runtime.Executor.Execute(ctx, command.Compound{System: system}, call)
}

// step lets the holder, and no other instance, bring in its expression. In a
// rolling upgrade the times then always belong to the code that runs them.
func (r *runner) step(ctx context.Context, turn processor.Turn, batch func(context.Context, processor.Turn) processor.Outcome) processor.Outcome {
	if turn.Fresh || !r.adopted {
		result, err := r.record(ctx, deploySchedule{name: r.name, config: r.config, replace: true}, turn.Fence)
		if r.adopted = err == nil; err != nil {
			return turn.Fail(fmt.Errorf("store the schedule's expression: %w", err))
		}
		turn.Fresh, turn.Head = true, max(turn.Head, result.Position)
	}
	outcome := batch(ctx, turn)
	if outcome.Failed > 0 && r.config.Missed != RunAll {
		// The backoff belongs to the failed tick, and must not make the next one late.
		outcome.Delay = min(outcome.Delay, max(r.nextTick.Sub(r.runtime.Now()), time.Millisecond))
	}
	return outcome
}

func (r *runner) handleItem(ctx context.Context, w *automation.Writer, item item) error {
	limited, cancel := r.limit(ctx)
	defer cancel()
	if err := r.handle(limited, w, item.Value); err != nil {
		return err
	}
	// Outside the timeout, so that a job which only just made it does not run again.
	_, err := w.Execute(ctx, command.Compound{System: completeTick(item.Value)}, item.Value.Key("duly.tick"))
	return err
}

func (r *runner) onFailure(ctx context.Context, w *automation.Writer, item item, cause error) (automation.FailureAction, error) {
	ctx, cancel := r.limit(ctx)
	defer cancel()
	action, err := r.OnFailure(ctx, w, item.Value, cause)
	if action == automation.ContinueAndRetryItemLater {
		action = automation.RetryItem
	}
	return action, err
}

func (r *runner) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.HandleTimeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, r.HandleTimeout)
}
