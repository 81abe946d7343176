package automation

import (
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/itemloop"
)

// A Writer stores what one call of a handler, or of OnFailure, has to say. Its
// writes carry the automation's lease and the item's flow. It is closed when
// that call returns.
type Writer itemloop.Call

// Now returns the time by the app's clock.
func (w *Writer) Now() time.Time { return (*itemloop.Call)(w).Now() }

// Raise stores an event that needs no decision, and returns once it is durable.
// A repeat of the key stores nothing and returns the first result.
func (w *Writer) Raise(ctx context.Context, event dcb.Payload, key idempotency.Key, tags ...dcb.Tag) (result dcb.Result, err error) {
	return (*itemloop.Call)(w).Raise(ctx, event, key, tags...)
}

// RaiseAsync checks an event and queues it behind the batch's earlier writes.
// Queued events share a commit, which is far faster, and the batch ends when all
// are durable. A write that fails discards those behind it in its lane and fails
// its item, and a crash hands up to a batch over again: use it for independent items.
func (w *Writer) RaiseAsync(ctx context.Context, event dcb.Payload, key idempotency.Key, tags ...dcb.Tag) error {
	return (*itemloop.Call)(w).RaiseAsync(ctx, event, key, tags...)
}

// Execute runs a command under a key, and decides it again after a conflict.
func (w *Writer) Execute(ctx context.Context, cmd dcb.Command, key idempotency.Key, options ...dcb.Option) (result dcb.Result, err error) {
	return (*itemloop.Call)(w).Execute(ctx, cmd, key, options...)
}
