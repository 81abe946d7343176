package schedule

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/ops"
)

// maxBacklog is where the count of due ticks ends.
const maxBacklog = 1000

// front offers one tick at most, since progress is a single point in time.
func (r *runner) front(ctx context.Context, position dcb.Position, now time.Time, _ int) (due itemloop.Front[string, Tick], err error) {
	due.Position, err = r.runtime.Store.Wait(ctx, position-1)
	if err != nil {
		return due, err
	}
	if due.Position != r.knownAt {
		c, err := r.calendar(ctx)
		if err != nil {
			return due, err
		}
		r.known, r.knownAt = c, due.Position
	}
	c := r.known
	ticks := c.due(r.config, now, maxBacklog)
	due.Next, due.Backlog = c.next(now), len(ticks)
	r.nextTick = due.Next
	if len(ticks) > 0 {
		at := ticks[0]
		tick := Tick{Schedule: r.name, At: at, Since: c.Through.In(at.Location())}
		due.Items = []item{{ID: tickID(at), Value: tick, DueAt: at.UTC()}}
	}
	return due, nil
}

// items shows operators the ticks that are due, and the next to come.
func (r *runner) items(ctx context.Context, request ops.ItemsRequest) (ops.ItemsPage, error) {
	if !slices.Contains([]string{"", "due", "deferred"}, request.Status) {
		return ops.ItemsPage{}, fmt.Errorf(`%w: ticks are "due" or "deferred", not %.40q`, dcb.ErrInvalid, request.Status)
	}
	c, err := r.calendar(ctx)
	if err != nil {
		return ops.ItemsPage{}, err
	}
	now, page := r.runtime.Now(), ops.ItemsPage{Items: []ops.Item{}}
	show := func(status string, ticks ...time.Time) {
		for _, at := range ticks {
			if !at.IsZero() && (request.Status == "" || request.Status == status) {
				page.Items = append(page.Items, ops.Item{ID: tickID(at), Status: status, DueAt: at.UTC()})
			}
		}
	}
	show("due", c.due(r.config, now, request.Limit+1)...)
	show("deferred", c.next(now))
	if len(page.Items) > request.Limit {
		page.Items, page.Partial = page.Items[:request.Limit], true
	}
	return page, nil
}

func tickID(at time.Time) string { return at.Format(time.RFC3339) }
