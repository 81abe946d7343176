// Package closing closes the books every night: a schedule.
package closing

import (
	"context"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/schedule"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
)

// Configure adds the feature.
func Configure(b *duly.Builder) {
	// One closing takes in all payments since the last, so it makes up for missed nights.
	nightly := schedule.Config{Cron: "0 0 * * *", Zone: "UTC", Missed: schedule.RunOnce}
	b.Add(schedule.New("CloseBooks", nightly, func(ctx context.Context, w *automation.Writer, tick schedule.Tick) error {
		yesterday := tick.At.AddDate(0, 0, -1).Format(time.DateOnly)
		_, err := w.Execute(ctx, CloseBooks{Day: yesterday}, tick.Key("books-closed"))
		return err
	}))
}

// CloseBooks sums up the payments since the last closing.
type CloseBooks struct {
	Day string
}

var takings = dcb.NewFold(dcb.On(func(sum *domain.BooksClosed, e dcb.Event[domain.OrderPaid]) {
	sum.Orders++
	sum.Cents += e.Data.Cents
}))

// Execute implements dcb.Command.
func (c CloseBooks) Execute(ctx context.Context, d *dcb.Decision) error {
	last, _, err := dcb.Last[domain.BooksClosed](ctx, d)
	if err != nil {
		return err
	}
	closed, err := takings.Resume(ctx, d, domain.BooksClosed{Day: c.Day}, last.Position)
	if err != nil {
		return err
	}
	d.Raise(closed)
	return nil
}
