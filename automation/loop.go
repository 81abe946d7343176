package automation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
)

// listPatience is how long a list that answers from an older position is asked
// again before the step fails.
const listPatience = 5 * time.Second

// A loop is an automation at work in one app.
type loop[K ID, V any] struct {
	Automation[K, V]
	runtime *processor.Runtime
	worker  *processor.Worker

	rota          rota[K, V]
	bookmark      dcb.Position
	knowsBookmark bool
	lastBatch     []Item[K, V]
	seen          atomic.Pointer[glimpse[K, V]]
}

// A view is the front of the list at one moment.
type view[K ID, V any] struct {
	Due[K, V]
	now   time.Time
	front []Item[K, V]
	// complete says that front holds every due item.
	complete bool
}

// step runs one batch, if an item's turn has come.
func (l *loop[K, V]) step(ctx context.Context, turn processor.Turn) processor.Outcome {
	if turn.Fresh {
		l.rota, l.knowsBookmark = rota[K, V]{}, false
	}
	if !l.knowsBookmark {
		var err error
		if l.bookmark, err = l.runtime.Bookmark(ctx, l.name); err != nil {
			return turn.Fail(err)
		}
		l.knowsBookmark = true
	}
	before, err := l.look(ctx, turn.Head, 0)
	if err != nil {
		return turn.Fail(err)
	}
	l.rota.begin(turn.Head)
	if items := l.pick(before); len(items) > 0 {
		if turn.Interrupted() { // the list may have taken long to catch up
			return processor.Outcome{Position: before.Position, Failures: turn.Failures}
		}
		return l.deliver(ctx, turn, items, before.now)
	}
	l.rota.round.open = false
	delay, failing := l.idle(before)
	outcome := processor.Outcome{Position: before.Position, Delay: delay}
	if failing {
		outcome.Failures = turn.Failures
	}
	return outcome
}

func (l *loop[K, V]) redeliver(ctx context.Context, turn processor.Turn) processor.Outcome {
	if len(l.lastBatch) == 0 {
		return turn.Fail(errors.New("no batch has run, so there is nothing to redeliver"))
	}
	l.rota.begin(turn.Head)
	return l.deliver(ctx, turn, l.lastBatch, l.runtime.Now())
}

func (l *loop[K, V]) deliver(ctx context.Context, turn processor.Turn, items []Item[K, V], began time.Time) processor.Outcome {
	b := batch[K, V]{loop: l, turn: turn, out: outbox{ctx: ctx, executor: l.runtime.Executor}}
	if err := b.run(items); err != nil {
		return turn.Fail(err)
	}
	l.worker.Running("")
	l.lastBatch = items[:len(b.attempts)]
	outcome, failed := b.summary()
	if failed != nil && failed.action == StopAutomation {
		outcome.Stop, outcome.Failures = true, turn.Failures+1
		outcome.Err = fmt.Errorf("item %q: %w", idText(failed.item.ID), failed.err)
	}
	var after view[K, V]
	err := l.moveBookmark(ctx, turn, b.out.wrote)
	if err == nil {
		after, err = l.look(ctx, max(turn.Head, b.out.wrote), len(b.attempts))
	}
	switch {
	case outcome.Stop:
		outcome.Position = after.Position
	case err != nil:
		fault := turn.Fail(err)
		outcome.Err, outcome.Failures, outcome.Delay, outcome.Hold = fault.Err, fault.Failures, fault.Delay, true
		if failed != nil {
			// The item's backoff is still owed, whichever fault came after it.
			outcome.Delay = max(outcome.Delay, l.backoff(outcome.Failures, failed.err))
		}
	default:
		outcome.Position = after.Position
		l.pace(&outcome, turn, failed, l.settle(b.attempts, after, began), after)
	}
	return outcome
}

// look reads enough of the list to fill a batch after passing over the items set
// aside and extra more.
func (l *loop[K, V]) look(ctx context.Context, position dcb.Position, extra int) (view[K, V], error) {
	request := DueRequest{Position: position, Now: l.runtime.Now(), Limit: l.Pacing.BatchSize + len(l.rota.aside) + extra}
	due, err := l.caughtUp(ctx, request)
	if err != nil {
		return view[K, V]{}, fmt.Errorf("read the to-do list: %w", err)
	}
	v := view[K, V]{Due: due, now: request.Now, front: make([]Item[K, V], 0, max(0, min(due.Backlog, request.Limit)))}
	if due.Items != nil {
		for item := range due.Items {
			if v.front = append(v.front, item); len(v.front) == request.Limit {
				break
			}
		}
	}
	v.complete = len(v.front) < request.Limit
	return v, nil
}

func (l *loop[K, V]) caughtUp(ctx context.Context, request DueRequest) (Due[K, V], error) {
	for pause := time.Millisecond; ; pause *= 2 {
		due, err := l.list.Due(ctx, request)
		if err != nil || due.Position >= request.Position {
			return due, err
		}
		if 2*pause > listPatience {
			return due, fmt.Errorf("it is at position %d of %d: have Due wait for the request's position, and return it", due.Position, request.Position)
		}
		select {
		case <-ctx.Done():
			return due, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (l *loop[K, V]) pick(v view[K, V]) []Item[K, V] {
	items := l.rota.pick(v.front, v.complete, v.now, l.Pacing.BatchSize)
	front := slices.Clone(v.front[:min(len(v.front), 100)])
	l.seen.Store(&glimpse[K, V]{front: front, backlog: v.Backlog, stuck: len(l.rota.aside)})
	return items
}

// moveBookmark records how far the batch wrote.
func (l *loop[K, V]) moveBookmark(ctx context.Context, turn processor.Turn, wrote dcb.Position) error {
	if wrote == 0 || wrote <= l.bookmark {
		return nil
	}
	move := dcb.BookmarkMove{Name: l.name, From: l.bookmark, To: wrote}
	if _, err := l.runtime.Store.Append(ctx, dcb.AppendRequest{Bookmark: &move, Fence: turn.Fence}); err != nil {
		l.knowsBookmark = false
		return fmt.Errorf("move the bookmark: %w", err)
	}
	l.bookmark = wrote
	return nil
}
