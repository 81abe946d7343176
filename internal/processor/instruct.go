package processor

import (
	"context"
	"fmt"
	"slices"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/ops"
)

const maxReasonBytes = 4 << 10

// Instruct checks an operator's instruction and stores it.
func (r *Runtime) Instruct(ctx context.Context, instruction ops.Instruction) error {
	if err := checkFields(instruction); err != nil {
		return err
	}
	if _, err := r.Store.Head(ctx); err != nil {
		return err
	}
	status, err := r.Status(ctx, instruction.Processor)
	if err != nil {
		return err
	}
	if err := checkAgainst(status, instruction); err != nil {
		return err
	}
	if w := r.Worker(instruction.Processor); w != nil && w.Accept != nil {
		if err := w.Accept(ctx, instruction); err != nil {
			return err
		}
	}
	_, err = r.store(ctx, instruction, command.Call{Options: dcb.Options{Actor: instruction.By, Channel: "ops"}})
	return err
}

// store appends an instruction, and returns once this instance's workers see it.
func (r *Runtime) store(ctx context.Context, instruction ops.Instruction, call command.Call) (dcb.Position, error) {
	result, err := r.Executor.Execute(ctx, command.Compound{System: dcb.Raise(instruction)}, call)
	if err != nil {
		return 0, err
	}
	_ = r.Feed.Advance(ctx, result.Position) // it is stored, so they see it soon in any case
	return result.Position, nil
}

func checkFields(i ops.Instruction) error {
	var problem string
	switch {
	case i.By == "":
		problem = "say who gives it, in By"
	case i.Reason == "" && (i.Action == ops.Stop || i.Action == ops.Skip || i.Action == ops.Cancel):
		problem = "say why, in Reason"
	case len(i.Reason) > maxReasonBytes:
		problem = "keep the reason within 4 KiB"
	case len(i.Matching) > maxReasonBytes:
		problem = "keep the text to match within 4 KiB"
	case (i.Event != "") != (i.Action == ops.Skip):
		problem = "a skip names an event, and no other action does"
	case (i.Item != "") != (i.Action == ops.Retry || i.Action == ops.Cancel):
		problem = "a retry names an item, and so does a cancel, but no other action does"
	case i.Matching != "" && i.Action != ops.RetryAll:
		problem = "only retry-all takes a text to match"
	case i.To != "" && i.Action != ops.HandOver:
		problem = "only a hand-over names an instance"
	default:
		return nil
	}
	return fmt.Errorf("%w: instruction %.40q: %s", dcb.ErrInvalid, i.Action, problem)
}

func checkAgainst(status ops.Status, i ops.Instruction) error {
	switch {
	case !slices.Contains(status.Instructions, i.Action):
		return fmt.Errorf("%w: %q does not take %.40q: use one of %q", dcb.ErrInvalid, i.Processor, i.Action, status.Instructions)
	case i.Action == ops.Skip && status.StalledOn == "":
		return dcb.Reject("%q is not stalled on an event, so there is nothing to skip", i.Processor)
	case i.Action == ops.Skip && status.StalledOn != i.Event:
		return dcb.Reject("%q is stalled on event %s, not on %.40q: only that one can be skipped", i.Processor, status.StalledOn, i.Event)
	case i.Action == ops.HandOver && status.Holder == "":
		return dcb.Reject("no instance holds %q, so there is nothing to hand over", i.Processor)
	}
	return nil
}
