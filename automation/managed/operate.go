package managed

import (
	"context"
	"encoding/json"

	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// inspect answers from this instance's own state, so that it holds on a standby
// and for a stopped list too.
func (l *projectedList[V]) inspect(status *ops.Status) {
	b, _ := l.projection.State()
	status.ItemsAbandoned = b.abandoned
	status.StalledOn, _ = l.projection.Stall()
}

func (l *projectedList[V]) items(ctx context.Context, request ops.ItemsRequest) (ops.ItemsPage, error) {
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
		ID: e.id, Status: string(e.shownStatus()), Event: e.origin.Event, CorrelationID: e.origin.CorrelationID,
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
