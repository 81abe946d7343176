package itemloop

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/command"
)

// A Call is one run of a handler or of OnFailure. Its writes are documented at
// automation.Writer, which is the same type under another name.
type Call struct {
	out   *outbox
	owner owner
	call  command.Call
	// item is the index in the batch of the item being handled.
	item int

	mu     sync.Mutex
	closed bool
	events int
}

// An owner is a batch, as far as its calls need it.
type owner interface {
	yield()
	interrupted() bool
	begin(context.Context) error
	silence(error)
	watch(context.Context) (stop func())
}

// Begin waits until the rate lets the outside call begin. It is for a handler
// that has Config.BeginsLater, which must return the error.
func (w *Call) Begin(ctx context.Context) error { return w.owner.begin(ctx) }

// Interrupted reports that an instruction has come, or the app is stopping, since the batch began.
func (w *Call) Interrupted() bool { return w.owner.interrupted() }

// Ended passes on a RetryAfter at once, for a handler that has more to do before
// it returns the error.
func (w *Call) Ended(err error) { w.owner.silence(err) }

// Limit returns a context that ends after the timeout, unless that is 0. A call
// that runs on after that is reported, until it calls done.
func (w *Call) Limit(ctx context.Context, timeout time.Duration) (limited context.Context, done func()) {
	if timeout == 0 {
		return ctx, func() {}
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	stop := w.owner.watch(limited)
	return limited, func() { stop(); cancel() }
}

// Now returns the time by the app's clock.
func (w *Call) Now() time.Time { return w.out.executor.Now() }

// Raise returns once the event is durable.
func (w *Call) Raise(ctx context.Context, event dcb.Payload, key idempotency.Key, tags ...dcb.Tag) (result dcb.Result, err error) {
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

// RaiseAsync queues an event behind the batch's earlier writes.
func (w *Call) RaiseAsync(ctx context.Context, event dcb.Payload, key idempotency.Key, tags ...dcb.Tag) error {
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
func (w *Call) Execute(ctx context.Context, cmd dcb.Command, key idempotency.Key, options ...dcb.Option) (dcb.Result, error) {
	return w.execute(ctx, cmd, w.keyed(key).With(options))
}

// ExecuteNew is Execute with [command.Call.KeyIsNew].
func (w *Call) ExecuteNew(ctx context.Context, cmd dcb.Command, key idempotency.Key) (dcb.Result, error) {
	call := w.keyed(key)
	call.KeyIsNew = true
	return w.execute(ctx, cmd, call)
}

func (w *Call) execute(ctx context.Context, cmd dcb.Command, call command.Call) (result dcb.Result, err error) {
	err = w.write(func() error {
		result, err = w.out.now(func() (dcb.Result, error) { return w.out.executor.Execute(ctx, cmd, call) })
		return err
	})
	return result, err
}

func (w *Call) keyed(key idempotency.Key) command.Call {
	call := w.call
	call.Key = &key
	return call
}

func (w *Call) write(write func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errors.New("the writer is closed: use it only until its handler returns")
	}
	w.owner.yield()
	return write()
}

// close waits for a write in flight, and returns how many events were raised.
func (w *Call) close() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	return w.events
}
