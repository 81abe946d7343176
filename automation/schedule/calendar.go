package schedule

import (
	"context"
	"fmt"
	"sort"
	"time"

	"github.com/duly-go/duly/dcb"
)

// A calendar is a schedule's progress with its rules parsed.
type calendar struct {
	progress
	timetables []timetable
}

// calendar reads the newest progress from the local copy of the log. It has no
// rules before the first deployment.
func (r *runner) calendar(ctx context.Context) (calendar, error) {
	page, err := r.runtime.Store.Read(ctx, dcb.ReadRequest{Query: progressOf(r.name), Backward: true, Limit: 1})
	if err != nil || len(page.Records) == 0 {
		return calendar{}, err
	}
	event, err := dcb.Decode[progress](page.Records[0])
	if err != nil {
		return calendar{}, err
	}
	c := calendar{progress: event.Data}
	for _, rule := range c.Rules {
		table := r.own
		if !rule.is(r.config) {
			if table, err = parse(rule.Cron, rule.Zone); err != nil {
				return calendar{}, fmt.Errorf("the schedule as another build declared it: %w", err)
			}
		}
		c.timetables = append(c.timetables, table)
	}
	return c, nil
}

// next returns the first tick after the given time that is not settled.
func (c calendar) next(after time.Time) (tick time.Time) {
	after = later(after, c.Through)
	for i, rule := range c.Rules {
		tick = c.timetables[i].next(later(after, rule.From))
		if i+1 < len(c.Rules) && !tick.After(c.Rules[i+1].From) {
			break
		}
	}
	return tick
}

// due returns the times of up to limit ticks that are to be handled now.
func (c calendar) due(config Config, now time.Time, limit int) (ticks []time.Time) {
	first := c.next(c.Through)
	if first.IsZero() || first.After(now) {
		return nil
	}
	if config.Missed == RunAll {
		for tick := first; !tick.After(now) && len(ticks) < limit; tick = c.next(tick) {
			ticks = append(ticks, tick)
		}
		return ticks
	}
	// By bisection, since a long outage may have missed any number.
	second := func(i int) time.Time { return first.Add(time.Duration(i) * time.Second) }
	newest := c.next(second(sort.Search(int(now.Sub(first)/time.Second), func(i int) bool {
		return c.next(second(i)).After(now)
	}) - 1))
	if config.Missed == Skip && now.Sub(newest) > config.Grace {
		return nil
	}
	return []time.Time{newest}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
