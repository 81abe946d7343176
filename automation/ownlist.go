package automation

import (
	"context"
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/itemloop"
)

// listPatience is how long a list that answers from an older position is asked
// again before the step fails.
const listPatience = 5 * time.Second

// asking makes the loop's list of one that is known only by its Due.
func asking[K ID, V any](list TodoList[K, V]) *itemloop.AskedList[K, V] {
	return itemloop.Asking(func(ctx context.Context, position dcb.Position, now time.Time, limit int) (itemloop.Front[K, V], error) {
		due, err := caughtUp(ctx, list, DueRequest{Position: position, Now: now, Limit: limit})
		front := itemloop.Front[K, V]{Position: due.Position, Next: due.Next, Backlog: due.Backlog}
		if err != nil || due.Items == nil {
			return front, err
		}
		front.Items = make([]itemloop.Item[K, V], 0, max(0, min(due.Backlog, limit)))
		for item := range due.Items {
			front.Items = append(front.Items, itemloop.Item[K, V](item))
			if len(front.Items) == limit {
				break
			}
		}
		return front, nil
	})
}

func caughtUp[K ID, V any](ctx context.Context, list TodoList[K, V], request DueRequest) (Due[K, V], error) {
	for pause := time.Millisecond; ; pause *= 2 {
		due, err := list.Due(ctx, request)
		if err != nil || due.Position >= request.Position {
			return due, err
		}
		if 2*pause > listPatience {
			return due, fmt.Errorf("it is at position %d of %d: "+
				"have Due wait for the request's position, and return it", due.Position, request.Position)
		}
		select {
		case <-ctx.Done():
			return due, ctx.Err()
		case <-time.After(pause):
		}
	}
}
