package itemloop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
)

// maxOutboxDelay keeps slow handlers from holding finished work back for a batch.
const maxOutboxDelay = 50 * time.Millisecond

// An outbox keeps the writes of one batch in order.
type outbox struct {
	// ctx is the batch's, so that one item's timeout cannot fail another's write.
	ctx      context.Context
	executor *command.Executor

	queued command.Chain
	owners []int
	since  time.Time
	// failure is set from a queued write's failure until its item has answered for it.
	failure *writeFailure

	// wrote is the last position that the batch's writes account for.
	wrote dcb.Position
	// stored holds the events of each new result since they were last taken, if keeps is set.
	stored [][]dcb.Record
	keeps  bool
	// fenced is set once a write has shown that the lease is gone.
	fenced error
}

type writeFailure struct {
	item int
	err  error
}

// later queues a request for the item with the given index.
func (o *outbox) later(request dcb.AppendRequest, item int) error {
	if o.failure != nil || !o.queued.Add(request) {
		if err := o.flush(); err != nil {
			return err
		}
		o.queued.Add(request)
	}
	if len(o.owners) == 0 {
		o.since = o.executor.Now()
	}
	o.owners = append(o.owners, item)
	return nil
}

// now makes a write once everything queued before it is stored.
func (o *outbox) now(write func() (dcb.Result, error)) (dcb.Result, error) {
	if err := o.flush(); err != nil {
		return dcb.Result{}, err
	}
	result, err := write()
	o.note(err, result)
	return result, err
}

func (o *outbox) overdue() bool {
	return len(o.owners) > 0 && o.executor.Now().Sub(o.since) > maxOutboxDelay
}

func (o *outbox) flush() error {
	if len(o.owners) > 0 {
		results, err := o.executor.Store.Append(o.ctx, o.queued.Requests...)
		o.note(err, results...)
		if err != nil {
			o.failure = &writeFailure{item: o.owners[min(len(results), len(o.owners)-1)], err: err}
		}
		o.queued, o.owners = command.Chain{}, o.owners[:0]
	}
	if o.failure != nil {
		return fmt.Errorf("a write queued earlier in the batch failed: %w", o.failure.err)
	}
	return nil
}

func (o *outbox) note(err error, results ...dcb.Result) {
	if errors.Is(err, dcb.ErrFenced) {
		o.fenced = err
	}
	for _, result := range results {
		if len(result.Events) > 0 {
			o.wrote = max(o.wrote, result.Position)
		}
		// A chain is read faster than it is copied.
		if o.keeps && len(results) == 1 && command.Stored(result) > 0 {
			events := slices.Clone(result.Events) // the result is the handler's
			for i := range events {
				events[i].Tags, events[i].Data = slices.Clone(events[i].Tags), slices.Clone(events[i].Data)
			}
			o.stored = append(o.stored, events)
		}
	}
}

// abandoned returns why the batch may not go on at all, if it may not.
func (o *outbox) abandoned() error {
	if o.fenced != nil {
		return o.fenced
	}
	return o.ctx.Err()
}
