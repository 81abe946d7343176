package managed

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// inspect answers from this instance's own board, so that it holds on a standby
// and for a stopped list too.
func (l *ledger[V]) inspect(status *ops.Status) {
	b, _ := l.projection.State()
	status.Backlog = b.backlog()
	status.StalledOn, _ = l.projection.Stall()
	for first := range b.due(l.runtime.Now()) {
		if status.BacklogSince = first.origin.Time; first.DueAt.After(first.origin.Time) {
			status.BacklogSince = first.DueAt
		}
		return
	}
}

func (l *ledger[V]) items(ctx context.Context, request ops.ItemsRequest) (ops.ItemsPage, error) {
	entries, next, err := l.page(ctx, RowsRequest{Status: Status(request.Status), Cursor: request.Cursor, Limit: request.Limit})
	if err != nil {
		return ops.ItemsPage{}, err
	}
	page := ops.ItemsPage{Items: make([]ops.Item, len(entries)), Next: next}
	for i, e := range entries {
		page.Items[i] = e.describe()
	}
	return page, nil
}

func (e *entry[V]) describe() ops.Item {
	item := ops.Item{
		ID: e.id, Status: string(e.status), Event: e.origin.Event, CorrelationID: e.origin.CorrelationID,
		AddedAt: e.origin.Time, DueAt: e.DueAt, ProcessedAt: e.ProcessedAt, CompletedAt: e.CompletedAt,
		Attempts: e.Attempts, MaxAttempts: e.maxAttempts, LastError: e.LastError,
	}
	if !e.unmapped {
		// A value need not be encodable; then the item is shown without it.
		_ = processor.Guard(func() (err error) {
			item.Value, err = json.Marshal(&e.value)
			return err
		})
	}
	return item
}

// accept refuses an instruction that would do nothing, or harm.
func (l *ledger[V]) accept(ctx context.Context, order ops.Instruction) error {
	switch order.Action {
	case ops.Retry:
		return l.acceptRetry(ctx, order.Item)
	case ops.Skip:
		// Without one of its own outcomes, the list would repeat what is done.
		_, _, stall := l.current(ctx)
		if unread, ok := errors.AsType[*dcb.DecodeError](stall); ok && unread.Event.ID == order.Event && l.owns(unread.Event) {
			return dcb.Reject("event %s records what %q has done, so it cannot be skipped: deploy the build that wrote it", order.Event, l.name)
		}
	}
	return nil
}

func (l *ledger[V]) acceptRetry(ctx context.Context, id string) error {
	switch e, err := l.lookUp(ctx, id); {
	case err != nil:
		return err
	case e == nil:
		return dcb.Reject("%q has no item %.80q", l.name, id)
	case e.status != Abandoned:
		return dcb.Reject("item %.80q of %q is %s: only an abandoned one can be retried", id, l.name, e.status)
	case e.unmapped:
		return dcb.Reject("this build of %q does not collect item %.80q from event %s: restore that mapping first", l.name, id, e.origin.Event)
	}
	return nil
}
