package schedule

import (
	"context"
	"fmt"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

type item = itemloop.Item[string, Tick]

// A runner is a schedule at work in one app.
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
	spec := processor.Spec{
		Name: r.name, Kind: ops.Automation, Query: progressOf(r.name), Actions: []ops.Action{ops.Sweep}, Deploy: r.deploy, Items: r.items,
		Settings: map[string]string{"cron": r.config.Cron, "zone": r.config.Zone, "missed": string(r.config.Missed)},
	}
	if r.config.Missed == Skip {
		spec.Settings["grace"] = r.config.Grace.String()
	}
	config := itemloop.Config[string, Tick]{
		List: itemloop.Asking(r.front), Pure: true, Before: r.adopt, Handle: r.handleItem, Backoff: r.backoff,
		BatchSize: 1, Poll: time.Minute, // a tick wakes the loop itself, and the poll only catches a clock that was set
	}
	if r.OnFailure != nil {
		config.OnFailure = r.onFailure
	}
	itemloop.Define(registry, spec, config)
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

// adopt lets the holder, and no other instance, bring in its expression. In a
// rolling upgrade the times then always belong to the code that runs them.
func (r *runner) adopt(ctx context.Context, input *processor.StepInput) *processor.Outcome {
	if !input.Fresh && r.adopted {
		return nil
	}
	result, err := r.record(ctx, deploySchedule{name: r.name, config: r.config, replace: true}, input.Fence)
	r.adopted = err == nil
	if err != nil {
		return new(input.Fail(fmt.Errorf("store the schedule's expression: %w", err)))
	}
	input.Head = max(input.Head, result.Position)
	return nil
}

func (r *runner) backoff(failures int, cause error) time.Duration {
	backoff := r.Backoff
	if backoff == nil {
		backoff = itemloop.DefaultBackoff
	}
	if r.config.Missed == RunAll {
		return backoff(failures, cause)
	}
	// The backoff belongs to the failed tick, and must not make the next one late.
	return min(backoff(failures, cause), r.nextTick.Sub(r.runtime.Now()))
}

func (r *runner) handleItem(ctx context.Context, call *itemloop.Call, item item) error {
	limited, done := call.Limit(ctx, r.HandleTimeout)
	defer done()
	if err := r.handle(limited, (*automation.Writer)(call), item.Value); err != nil {
		return err
	}
	// Outside the timeout, so that a job which only just made it does not run again.
	_, err := call.Execute(ctx, command.Compound{System: completeTick(item.Value)}, item.Value.Key("duly.tick"))
	return err
}

func (r *runner) onFailure(ctx context.Context, call *itemloop.Call, item item, cause error) (itemloop.Action, error) {
	ctx, done := call.Limit(ctx, r.HandleTimeout)
	defer done()
	action, err := r.OnFailure(ctx, (*automation.Writer)(call), item.Value, cause)
	if action == automation.ContinueAndRetryItemLater {
		action = automation.RetryItem
	}
	return itemloop.Action(action), err
}
