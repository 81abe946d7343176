package policy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/feed"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

const (
	// minPage is how many events a step reads at least, so that those which pass
	// are bookmarked in bulk.
	minPage = 64
	// maxBookmarkLag is how far the bookmark may trail over events of other types.
	// A build that reacts to one more type would find those events unread.
	maxBookmarkLag = 1000
	idleInterval   = time.Minute
)

// A loop is a policy at work in one app. Its steps never overlap, so it needs no lock.
type loop struct {
	// These are set while the app is built, and never change.
	name   string
	config Config
	// fold maps an event to its command.
	fold *dcb.Fold[dcb.Command]
	// runtime is the app, and worker the part of it that calls step.
	runtime *processor.Runtime
	worker  *processor.Worker
	// events reads the policy's events from the log.
	events *feed.Subscription

	// Only step, and what it calls, touches the rest.

	// bookmark is the stored position, and cursor is how far the log was read. No
	// event between them is one of the policy's.
	bookmark, cursor dcb.Position
	// knowsBookmark is false if the next step must read the bookmark from the store.
	knowsBookmark bool
	// windowSize is how many reactions may share the next commit.
	windowSize int
}

// step makes at most one commit.
func (l *loop) step(ctx context.Context, input processor.StepInput) processor.Outcome {
	if input.Fresh || !l.knowsBookmark {
		l.knowsBookmark = false
		bookmark, err := l.runtime.Bookmark(ctx, l.name)
		if err != nil {
			return input.Fail(err)
		}
		l.bookmark, l.cursor, l.knowsBookmark, l.windowSize = bookmark, max(bookmark, 0), true, 1
	}
	page, err := l.events.Read(ctx, l.cursor, input.Head, max(l.windowSize, minPage))
	if err != nil {
		return input.Fail(err)
	}
	var outcome processor.Outcome
	if len(page.Records) > 0 {
		outcome = l.react(ctx, input, page.Records)
	}
	if outcome.Err == nil && outcome.Read == len(page.Records) && !page.More {
		l.cursor, outcome.Delay = max(l.cursor, input.Head), idleInterval
		if outcome.Read == 0 && l.cursor-l.bookmark > maxBookmarkLag {
			if err := l.moveBookmark(ctx, input, l.cursor); err != nil {
				return input.Fail(err)
			}
		}
	}
	outcome.Position = l.cursor
	return outcome
}

// react settles a run of events from the front of records, at least one unless it fails.
func (l *loop) react(ctx context.Context, input processor.StepInput, records []dcb.Record) processor.Outcome {
	var first dcb.Command
	err := processor.Guard(func() (err error) {
		first, err = l.commandFor(input, records[0])
		return err
	})
	if err != nil {
		return l.stall(input, records[0], err)
	}
	if first == nil || l.windowSize > 1 && len(records) > 1 {
		outcome := l.reactTogether(ctx, input, first, records)
		if outcome.Read > 0 || outcome.Err != nil {
			return outcome
		}
	}
	if first == nil {
		// Its bookmark rode on a later reaction, which met a conflict.
		return l.passAlone(ctx, input, records[0])
	}
	return l.reactAlone(ctx, input, first, records[0])
}

func (l *loop) passAlone(ctx context.Context, input processor.StepInput, record dcb.Record) processor.Outcome {
	if err := l.moveBookmark(ctx, input, record.Position); err != nil {
		return input.Fail(err)
	}
	l.reportSkips(input, record)
	return processor.Outcome{Read: 1}
}

// reportSkips announces those of the settled records that an operator skipped.
func (l *loop) reportSkips(input processor.StepInput, settled ...dcb.Record) {
	for _, record := range settled {
		if input.Instructions.Skips(record.ID) {
			l.worker.Emit(ops.Skipped{Origin: l.worker.Origin(), Event: record.ID})
		}
	}
}

// commandFor returns nil for an event that passes, or that an operator skipped.
func (l *loop) commandFor(input processor.StepInput, record dcb.Record) (cmd dcb.Command, err error) {
	if input.Instructions.Skips(record.ID) {
		return nil, nil
	}
	err = l.fold.Apply(&cmd, record)
	return cmd, err
}

func (l *loop) reactAlone(ctx context.Context, input processor.StepInput, cmd dcb.Command, record dcb.Record) processor.Outcome {
	call := l.callFor(input, record, l.bookmark)
	traced, done := l.trace(ctx, call)
	err := processor.Guard(func() error {
		_, err := l.runtime.Executor.Execute(traced, cmd, call)
		return err
	})
	done(ops.WorkResult{Err: err})
	switch {
	case err == nil:
		l.bookmark, l.cursor, l.windowSize = record.Position, record.Position, max(l.windowSize, 2)
		return processor.Outcome{Read: 1, Handled: 1}
	case errors.Is(err, dcb.ErrRejected) && l.config.OnRejection == Skip:
		if err := l.moveBookmark(ctx, input, record.Position); err != nil {
			return input.Fail(err)
		}
		l.worker.Emit(ops.Skipped{Origin: l.worker.Origin(), Event: record.ID, Rejection: err})
		return processor.Outcome{Read: 1}
	}
	return l.stall(input, record, err)
}

func (l *loop) callFor(input processor.StepInput, record dcb.Record, bookmark dcb.Position) command.Call {
	key := idempotency.NewKey("policy", l.name).At(string(record.ID))
	return command.Call{
		Options:  dcb.Options{Key: &key, Actor: l.name, Channel: string(ops.Policy), CorrelationID: dcb.Correlation.ID(record.Envelope)},
		CausedBy: record.ID,
		Fence:    input.Fence,
		Bookmark: &dcb.BookmarkMove{Name: l.name, From: bookmark, To: record.Position},
	}
}

func (l *loop) trace(ctx context.Context, call command.Call) (context.Context, func(ops.WorkResult)) {
	return l.runtime.Executor.Trace(ctx, &ops.Work{
		Kind: ops.Policy, Name: l.name, CorrelationID: call.CorrelationID, CausedBy: call.CausedBy,
	})
}

// moveBookmark moves the bookmark without an event.
func (l *loop) moveBookmark(ctx context.Context, input processor.StepInput, to dcb.Position) error {
	move := dcb.BookmarkMove{Name: l.name, From: l.bookmark, To: to}
	if _, err := l.runtime.Store.Append(ctx, dcb.AppendRequest{Bookmark: &move, Fence: input.Fence}); err != nil {
		l.knowsBookmark = false
		return fmt.Errorf("move the bookmark: %w", err)
	}
	l.bookmark, l.cursor = to, to
	return nil
}

func (l *loop) stall(input processor.StepInput, record dcb.Record, err error) processor.Outcome {
	l.knowsBookmark = false // the failure may have been a commit that landed
	if errors.Is(err, dcb.ErrUnavailable) || errors.Is(err, dcb.ErrOutcomeUnknown) ||
		errors.Is(err, dcb.ErrBookmarkMoved) || errors.Is(err, dcb.ErrClosed) {
		// Not the event's fault, so no operator should be invited to skip it.
		return input.Fail(err)
	}
	_, unreadable := errors.AsType[*dcb.DecodeError](err)
	failures := input.Failures + 1
	return processor.Outcome{
		Read: 1, Failed: 1, Failures: failures, StalledOn: record.ID, Stop: unreadable,
		Err:   fmt.Errorf("react to event %s (%q, position %d): %w", record.ID, record.Type, record.Position, err),
		Delay: max(l.config.Backoff(failures, err), time.Millisecond), Hold: true,
	}
}
