package automation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

const (
	statusDue      = "due"
	statusDeferred = "deferred"
)

// queueBacked is a [QueueList], or a list that embeds one. Unlike a list of the
// user's own, which may ask a port, it can be looked at freely.
type queueBacked[K ID, V any] interface {
	at(context.Context, dcb.Position) (*Queue[K, V], dcb.Position, error)
}

// An inspector shows an automation's list to operators.
type inspector[K ID, V any] struct {
	list    TodoList[K, V]
	runtime *processor.Runtime
	// asked is nil for the ready-made list.
	asked *itemloop.AskedList[K, V]
}

// inspect looks past the last answer of a list that embeds the ready-made one.
func (l inspector[K, V]) inspect(status *ops.Status) {
	list, ok := l.list.(queueBacked[K, V])
	if !ok {
		return
	}
	// Position 0 is there at once, so this never waits.
	if q, _, err := list.at(context.Background(), 0); err == nil {
		status.Backlog, status.BacklogSince = q.Len(), time.Time{}
		for first := range q.due(l.runtime.Now()) {
			status.BacklogSince = itemloop.Item[K, V](first).WaitingSince()
			break
		}
	}
}

func (l inspector[K, V]) items(ctx context.Context, request ops.ItemsRequest) (ops.ItemsPage, error) {
	offset, err := strconv.Atoi(cmp.Or(request.Cursor, "0"))
	if err != nil || offset < 0 {
		return ops.ItemsPage{}, fmt.Errorf("%w: cursor %.40q is not the Next of an earlier page", dcb.ErrInvalid, request.Cursor)
	}
	if request.Status != "" && request.Status != statusDue && request.Status != statusDeferred {
		return ops.ItemsPage{}, fmt.Errorf("%w: items are %q or %q, not %.40q", dcb.ErrInvalid, statusDue, statusDeferred, request.Status)
	}
	now := l.runtime.Now()
	due, deferred, partial, err := l.contents(ctx, now)
	if err != nil {
		return ops.ItemsPage{}, err
	}
	page, index := ops.ItemsPage{Items: []ops.Item{}, Partial: partial}, 0
	for _, part := range []struct {
		status string
		items  iter.Seq[Item[K, V]]
	}{{statusDue, due}, {statusDeferred, deferred}} {
		if part.items == nil || request.Status != "" && request.Status != part.status {
			continue
		}
		for item := range part.items {
			if len(page.Items) == request.Limit {
				page.Next = strconv.Itoa(index)
				return page, nil
			}
			index++
			if index > offset {
				page.Items = append(page.Items, item.describe(part.status))
			}
		}
	}
	return page, nil
}

func (l inspector[K, V]) contents(ctx context.Context, now time.Time) (due, deferred iter.Seq[Item[K, V]], partial bool, err error) {
	list, ok := l.list.(queueBacked[K, V])
	if !ok {
		var front []Item[K, V]
		for _, item := range l.asked.Last() {
			front = append(front, Item[K, V](item))
		}
		return slices.Values(front), nil, true, nil
	}
	head, err := l.runtime.Store.Wait(ctx, -1)
	if err != nil {
		return nil, nil, false, err
	}
	q, _, err := list.at(ctx, head)
	if err != nil {
		return nil, nil, false, err
	}
	return q.due(now), q.deferred(now), false, nil
}

func (i Item[K, V]) describe(status string) ops.Item {
	item := ops.Item{
		ID:            itemloop.IDText(i.ID),
		Status:        status,
		Event:         i.Event,
		CorrelationID: i.CorrelationID,
		AddedAt:       i.AddedAt,
		DueAt:         i.DueAt,
	}
	// A value need not be encodable; then the item is shown without it.
	_ = processor.Guard(func() (err error) {
		item.Value, err = json.Marshal(&i.Value)
		return err
	})
	return item
}
