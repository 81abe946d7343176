package policy

import (
	"context"
	"errors"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

const maxWindow = 512

// A window is several reactions that are decided on one head and stored in one
// commit. The store checks each under its own condition, after those before it,
// and cuts the chain at the first conflict. So what is stored is what reacting
// one at a time would have stored.
//
// A failure or a rejection may be due to not seeing the earlier reactions, so it
// only ends the window; its event is then taken alone.
type window struct {
	chain command.Chain
	// settledCounts counts, for each request, the records settled once it is stored.
	settledCounts []int
	// traces ends each reaction's work.
	traces []func(ops.WorkResult)
}

// reactTogether settles a run of events in one commit. It may settle none.
func (l *loop) reactTogether(ctx context.Context, input processor.StepInput, first dcb.Command, records []dcb.Record) processor.Outcome {
	w, whole := l.fillWindow(ctx, input, first, records)
	var (
		results []dcb.Result
		err     error
	)
	if len(w.settledCounts) > 0 {
		results, err = l.runtime.Store.Append(ctx, w.chain.Requests...)
	}
	outcome := processor.Outcome{Handled: min(len(results), len(w.traces))}
	w.endTraces(results, err)
	if len(results) > 0 {
		outcome.Read = w.settledCounts[len(results)-1]
		l.bookmark = records[outcome.Read-1].Position
		l.cursor = l.bookmark
	}
	l.reportSkips(input, records[:outcome.Read]...)
	switch {
	case err == nil && whole:
		l.windowSize = min(4*l.windowSize, maxWindow)
	case err == nil || errors.Is(err, dcb.ErrConflict):
		l.windowSize = 1
	default:
		l.knowsBookmark = false
		fault := input.Fail(err)
		fault.Read, fault.Handled = outcome.Read, outcome.Handled
		return fault
	}
	return outcome
}

// fillWindow decides as many reactions as the window holds. whole is false if one of
// them ended it early.
func (l *loop) fillWindow(ctx context.Context, input processor.StepInput, cmd dcb.Command, records []dcb.Record) (w window, whole bool) {
	settled := 0
	// After a panic the window ends there. The event is then taken alone, and stalls.
	_ = processor.Guard(func() error {
		for ; settled < len(records) && len(w.traces) < l.windowSize; settled++ {
			var err error
			if settled > 0 {
				cmd, err = l.commandFor(input, records[settled])
			}
			if err != nil {
				break
			}
			if cmd == nil {
				continue
			}
			added := l.addReaction(ctx, input, &w, cmd, records[settled], settled)
			if !added {
				break
			}
		}
		return nil
	})
	if settled > 0 {
		// The events that passed after the last reaction ride on its request.
		to := records[settled-1].Position
		if len(w.settledCounts) == 0 {
			w.chain.Add(dcb.AppendRequest{Bookmark: &dcb.BookmarkMove{Name: l.name, From: l.bookmark}, Fence: input.Fence})
			w.settledCounts = append(w.settledCounts, 0)
		}
		last := len(w.settledCounts) - 1
		w.chain.Requests[last].Bookmark.To, w.settledCounts[last] = to, settled
	}
	return w, settled == len(records) || len(w.traces) == l.windowSize
}

// addReaction adds the reaction to the record with the given index, if it can.
func (l *loop) addReaction(
	ctx context.Context, input processor.StepInput, w *window, cmd dcb.Command, record dcb.Record, index int,
) (added bool) {
	bookmark := l.bookmark
	if count := len(w.settledCounts); count > 0 {
		bookmark = w.chain.Requests[count-1].Bookmark.To
	}
	call := l.callFor(input, record, bookmark)
	ctx, done := l.trace(ctx, call)
	defer func() {
		if !added {
			done(ops.WorkResult{}) // it is traced again, with its outcome, when taken alone
		}
	}()
	request, err := l.runtime.Executor.Prepare(ctx, cmd, input.Head, call)
	if err != nil {
		return false
	}
	fits := w.chain.Add(request)
	if !fits {
		return false
	}
	w.settledCounts, w.traces = append(w.settledCounts, index+1), append(w.traces, done)
	return true
}

func (w *window) endTraces(results []dcb.Result, err error) {
	for i, done := range w.traces {
		switch {
		case i < len(results):
			done(ops.WorkResult{Events: command.Stored(results[i])})
		case !errors.Is(err, dcb.ErrConflict):
			done(ops.WorkResult{Err: err})
		case i == len(results):
			done(ops.WorkResult{Conflicts: 1})
		default:
			done(ops.WorkResult{})
		}
	}
}
