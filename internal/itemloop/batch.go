package itemloop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// A batch hands the items of a claim to the handler in turn, each at most once.
type batch[K ID, V any] struct {
	*claim[K, V]
	loop   *Loop[K, V]
	input  processor.StepInput
	number int
	// resume is set if the harness decides when the batch goes on.
	resume chan struct{}
	// at is the index of the item in hand, and since when its call began, in Unix nanoseconds.
	at, since atomic.Int64

	// The rest belongs to the batch's goroutine until it has ended.

	out  outbox
	flow string
	// open is the handler's call, from its start until its result is known.
	open *tracedCall
	// fault is a panic outside any call.
	fault       error
	began, done time.Time
	unwatch     func()
}

// A tracedCall is a call with the end of its trace.
type tracedCall struct {
	Call
	done func(ops.WorkResult)
}

func (l *Loop[K, V]) start(ctx context.Context, input processor.StepInput, picked *claim[K, V]) {
	l.inline.started++
	b := &batch[K, V]{claim: picked, loop: l, input: input, number: l.inline.started, began: time.Now()}
	b.out = outbox{ctx: ctx, executor: l.runtime.Executor, keeps: len(picked.items) > 1}
	b.since.Store(l.runtime.Now().UnixNano())
	l.batches.add(b)
	b.unwatch = b.watch(ctx)
	if input.Inline {
		l.inline.run(b)
		return
	}
	b.run(func() error { return b.handleFrom(0) })
}

// run takes the batch to its end. A handler's panic or Goexit ends the goroutine,
// so another takes over.
func (b *batch[K, V]) run(work func() error) {
	processor.Go(work, func(err error) {
		if call := b.open; call != nil {
			b.open = nil
			b.run(func() error {
				if index := call.item; b.conclude(call, err) {
					return b.handleFrom(index + 1)
				}
				return nil
			})
			return
		}
		b.fault, b.done = err, time.Now()
		b.unwatch()
		b.loop.batches.end(b)
		b.loop.worker.Wake()
	})
}

func (b *batch[K, V]) handleFrom(first int) error {
	for i := first; i < len(b.items) && b.mayGoOn(i); i++ {
		b.at.Store(int64(i))
		withdrawn, err := b.admit(i)
		if err != nil {
			break // the next step meets the same fault, and reports it
		}
		if withdrawn {
			continue
		}
		ctx, call := b.newCall(i)
		b.open = call
		err = processor.Usable(b.loop.config.Handle(ctx, &call.Call, b.items[i]))
		b.open = nil
		if !b.conclude(call, err) {
			return nil
		}
	}
	b.commit()
	return nil
}

func (b *batch[K, V]) mayGoOn(index int) bool {
	// A lane of slow calls gives its worker back, so that other lanes get theirs.
	if index > 0 && !b.loop.core.sequential && b.nodes != nil && b.loop.runtime.Now().Sub(b.picked) > slowAfter {
		return false
	}
	return b.out.abandoned() == nil && !b.input.Interrupted()
}

// admit waits for the gate, and reports whether the list has withdrawn the item
// since it was picked.
func (b *batch[K, V]) admit(index int) (withdrawn bool, err error) {
	l := b.loop
	if !l.config.BeginsLater {
		if err := b.begin(b.out.ctx); err != nil {
			return false, err
		}
	}
	switch {
	case b.nodes == nil:
		return false, nil
	case index == 0 && l.config.Rate.Calls == 0:
		// It was picked a moment ago from a list that was current, so there is nothing to wait for.
		return l.config.List.withdrawn(b.out.ctx, &b.items[0], 0, l.runtime.Now())
	}
	for _, events := range b.out.stored {
		if err := l.runtime.Feed.Offer(b.out.ctx, events); err != nil {
			return false, err
		}
	}
	b.out.stored = b.out.stored[:0]
	return l.config.List.withdrawn(b.out.ctx, &b.items[index], l.runtime.Seen(), l.runtime.Now())
}

func (b *batch[K, V]) newCall(index int) (context.Context, *tracedCall) {
	l, item := b.loop, &b.items[index]
	if item.CorrelationID == "" && b.flow == "" {
		b.flow = command.NewCorrelationID()
	}
	flow := cmp.Or(item.CorrelationID, b.flow)
	b.since.Store(l.runtime.Now().UnixNano())
	ctx, done := l.runtime.Executor.Trace(b.out.ctx, &ops.Work{
		Kind: l.worker.Kind, Name: l.worker.Name, Item: IDText(item.ID), CorrelationID: flow, CausedBy: item.Event,
	})
	return ctx, &tracedCall{done: done, Call: Call{out: &b.out, owner: b, item: index, call: command.Call{
		Options:  dcb.Options{Actor: l.worker.Name, Channel: string(ops.Automation), CorrelationID: flow},
		CausedBy: item.Event, Fence: b.input.Fence,
	}}}
}

func (c *tracedCall) end(err error) { c.done(ops.WorkResult{Err: err, Events: c.close()}) }

// conclude takes the end of the handler's call, and reports whether the batch goes on.
func (b *batch[K, V]) conclude(call *tracedCall, err error) bool {
	b.silence(err)
	call.end(err)
	r := &b.results[call.item]
	if err == nil {
		r.ended = handled
	}
	if (err != nil || b.out.overdue() || b.out.failure != nil) && !b.commit() {
		return false
	}
	switch _, told := errors.AsType[*RetryAfter](err); {
	case err == nil:
		return true
	case errors.Is(err, ErrSilenced):
		return false
	case told:
		*r = result{ended: toldToWait, err: err}
		return false
	}
	return b.fail(call.item, err) == Continue
}

// commit stores the queued writes, and reports whether all went well.
//
// A batch that is abandoned, by shutdown or a lost lease, is no failure of an
// item, so OnFailure does not hear of it.
func (b *batch[K, V]) commit() bool {
	if len(b.out.owners) > 0 {
		b.yield()
	}
	_ = b.out.flush() // a failure stays in the outbox, with the item it belongs to
	failure := b.out.failure
	if failure != nil {
		// The writes of the later items are gone, so those count as never tried.
		clear(b.results[failure.item:])
		b.out.failure = nil
	}
	if b.out.abandoned() != nil {
		return false
	}
	if failure != nil {
		b.fail(failure.item, failure.err)
	}
	return failure == nil
}

// fail lets OnFailure decide about the item with the given index.
func (b *batch[K, V]) fail(index int, cause error) Action {
	l, r := b.loop, &b.results[index]
	*r = result{ended: failed, err: cause, action: RetryItem}
	l.worker.Emit(ops.ItemFailed{Origin: l.worker.Origin(), Item: IDText(b.items[index].ID), Err: cause})
	if l.config.OnFailure == nil {
		return RetryItem
	}
	var action Action
	ctx, call := b.newCall(index)
	err := processor.Guard(func() (err error) {
		action, err = l.config.OnFailure(ctx, &call.Call, b.items[index], cause)
		return err
	})
	call.end(err)
	err = cmp.Or(err, b.out.flush())
	b.out.failure = nil
	if err == nil && (action < RetryItem || action > Stop) {
		err = fmt.Errorf("%d is not a FailureAction", action)
	}
	switch {
	case b.out.abandoned() != nil:
		*r = result{}
	case err != nil:
		r.err = fmt.Errorf("%w; then OnFailure failed: %w", cause, err)
	default:
		r.action = action
	}
	return r.action
}

// count adds the ended batch to a report.
func (b *batch[K, V]) count(report *processor.Outcome) {
	report.Took = max(report.Took, b.done.Sub(b.began))
	if b.fault != nil {
		// It may have lost queued writes, so the item in hand answers for it.
		b.results[b.at.Load()] = result{ended: failed, err: b.fault}
	}
	for i, r := range b.results {
		if r.ended == notTried {
			continue
		}
		report.Read++
		if r.ended == handled {
			report.Handled++
			continue
		}
		item := IDText(b.items[i].ID)
		report.Failure = &ops.Failure{Error: fmt.Sprint(r.err), Item: item}
		if r.ended == failed {
			report.Failed++
		}
		if r.action == Stop {
			report.Stop, report.Err = true, fmt.Errorf("item %q: %w", item, r.err)
		}
	}
}

func (b *batch[K, V]) current() ops.Call {
	return ops.Call{Item: IDText(b.items[b.at.Load()].ID), Since: time.Unix(0, b.since.Load()).UTC()}
}
