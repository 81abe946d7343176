package automation

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/command"
)

// A Writer stores what one call of a handler, or of OnFailure, has to say. Its
// writes carry the automation's lease and the item's flow. It is closed when
// that call returns.
type Writer struct {
	out  *outbox
	call command.Call
	// item is the index in the batch of the item being handled.
	item int

	mu     sync.Mutex
	closed bool
	events int
}

// Now returns the time by the app's clock.
func (w *Writer) Now() time.Time { return w.out.executor.Now() }

// Raise stores an event that needs no decision, and returns once it is durable.
// A repeat of the key stores nothing and returns the first result.
func (w *Writer) Raise(ctx context.Context, event dcb.Payload, key idempotency.Key, tags ...dcb.Tag) (result dcb.Result, err error) {
	err = w.write(func() error {
		request, err := w.out.executor.Prepare(ctx, dcb.Raise(event, tags...), 0, w.keyed(key))
		if err != nil {
			return err
		}
		result, err = w.out.now(func() (dcb.Result, error) {
			results, err := w.out.executor.Store.Append(ctx, request)
			if err != nil {
				return dcb.Result{}, err
			}
			return results[0], nil
		})
		w.events += command.Stored(result)
		return err
	})
	return result, err
}

// RaiseAsync checks an event and queues it behind the batch's earlier writes.
// Queued events share a commit, which is far faster, and the batch ends when all
// are durable. A write that fails discards those behind it and fails its item,
// and a crash hands up to a batch over again: use it for independent items.
func (w *Writer) RaiseAsync(ctx context.Context, event dcb.Payload, key idempotency.Key, tags ...dcb.Tag) error {
	return w.write(func() error {
		request, err := w.out.executor.Prepare(ctx, dcb.Raise(event, tags...), 0, w.keyed(key))
		if err != nil {
			return err
		}
		w.events++
		return w.out.later(request, w.item)
	})
}

// Execute runs a command under a key, and decides it again after a conflict.
func (w *Writer) Execute(ctx context.Context, cmd dcb.Command, key idempotency.Key, options ...dcb.Option) (result dcb.Result, err error) {
	err = w.write(func() error {
		result, err = w.out.now(func() (dcb.Result, error) {
			return w.out.executor.Execute(ctx, cmd, w.keyed(key).With(options))
		})
		return err
	})
	return result, err
}

func (w *Writer) keyed(key idempotency.Key) command.Call {
	call := w.call
	call.Key = &key
	return call
}

func (w *Writer) write(write func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errors.New("the writer is closed: use it only until its handler returns")
	}
	return write()
}

// close waits for a write in flight, and returns how many events were raised.
func (w *Writer) close() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	return w.events
}
