package automation

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/itemloop"
)

// An ID identifies an item on its list.
type ID interface {
	~string | ~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64
}

// An Item is one piece of outstanding work.
type Item[K ID, V any] struct {
	ID K
	// Value is shared with the list, and must not be changed.
	Value V
	// Event put the item on the list. It sets this stay apart from an earlier one
	// of the same id, and is the cause of what the handler raises.
	Event dcb.EventID
	// CorrelationID is the flow that what the handler raises joins. Without one,
	// the items of a batch share a new flow.
	CorrelationID string
	// Position is that of the last event that changed the item. If a list of your
	// own leaves it 0, items that were set aside wait for a lull in new ones.
	Position dcb.Position
	// AddedAt is the time of Event.
	AddedAt time.Time
	// DueAt is the deadline or deferral that the item waited for, if any.
	DueAt time.Time
}

// Key returns the key for one effect of the item: the same on every delivery,
// and new if the id is added again later. The purpose must differ between
// effects, also between automations that one event gives the same id.
func (i Item[K, V]) Key(purpose string) idempotency.Key {
	key := idempotency.NewKey(purpose, itemloop.IDText(i.ID))
	if i.Event == "" {
		return key
	}
	return key.At(string(i.Event))
}

// maxEscapedID leaves a key room for its purpose and its event.
const maxEscapedID = 768

// mustMakeKey refuses an id when it is added, since its item could never be
// handled, and nothing but an event can take an item off a list.
func mustMakeKey(id string) {
	key := idempotency.NewKey(id)
	if key.Err() != nil || len(key.String()) > maxEscapedID {
		panic(fmt.Sprintf("to-do item id %.80q cannot be part of a key: "+
			"use text that is not empty, has no NUL and takes at most %d bytes when URL-escaped",
			id, maxEscapedID))
	}
}

// A TodoList is a read model of outstanding work. [NewTodoList] makes the usual
// one. A list of your own that embeds a read model is added to the app with its
// automation, which then wakes for that model's events only.
type TodoList[K ID, V any] interface {
	// Due describes the list from one snapshot. It may ask a port.
	Due(ctx context.Context, request DueRequest) (Due[K, V], error)
}

// A DueRequest asks a [TodoList] for work.
type DueRequest struct {
	// Position is how far the snapshot must have read the log, at least.
	Position dcb.Position
	// Now is the time by the app's clock.
	Now time.Time
	// Limit is the most items that will be looked at. It grows past those that are
	// running, set aside or in a held lane.
	Limit int
}

// Due is a [TodoList]'s answer.
type Due[K ID, V any] struct {
	// Items yields the due items in the order to handle them. Nil means none.
	Items iter.Seq[Item[K, V]]
	// Position is how far the snapshot has read. While that is short of the
	// request's, no batch starts.
	Position dcb.Position
	// Next is when the next waiting item falls due, or zero.
	Next time.Time
	// Backlog counts all items, due or not. It is only shown in the status.
	Backlog int
}
