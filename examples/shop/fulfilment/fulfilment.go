// Package fulfilment books each order line out of the stock once: when the
// warehouse reserves it, or else when the order ships. It is one managed
// automation over two sources, the Order aggregate and the inventory stream.
package fulfilment

import (
	"context"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
)

type collector = managed.Collector[domain.Line]

// Configure adds the feature.
func Configure(b *duly.Builder) { b.Add(newList()) }

func newList() *managed.List[domain.Line] {
	return managed.New("FulfilLines", managed.Automation[domain.Line]{
		Collect: dcb.NewFold(
			dcb.On(func(c *collector, e dcb.Event[domain.OrderShipped]) {
				for _, product := range e.Data.Products {
					line := domain.Line{Order: domain.Order.ID(e), Product: product}
					c.Add(idOf(line), line)
				}
			}),
			dcb.On(func(c *collector, e dcb.Event[domain.StockReserved]) { c.Add(idOf(e.Data.Line), e.Data.Line) }),
		),
		Resolve: dcb.NewFold(
			dcb.On(func(r *managed.Resolver, e dcb.Event[domain.LineFulfilled]) { r.Complete(idOf(e.Data.Line)) }),
			dcb.On(func(r *managed.Resolver, e dcb.Event[domain.StockReleased]) { r.Complete(idOf(e.Data.Line)) }),
		),
		Process: func(_ context.Context, item managed.Item[domain.Line]) (dcb.Command, error) {
			return FulfilLine{Line: item.Value}, nil
		},
		MaxAttempts: 3,
	})
}

func idOf(line domain.Line) string { return string(line.Order) + ":" + string(line.Product) }

// FulfilLine books a line out of the stock, unless that is done or the line is dropped.
type FulfilLine struct {
	Line domain.Line
}

var isSettled = dcb.NewFold(
	dcb.On(func(settled *bool, _ dcb.Event[domain.LineFulfilled]) { *settled = true }),
	dcb.On(func(settled *bool, _ dcb.Event[domain.StockReleased]) { *settled = true }),
)

// Execute implements dcb.Command.
func (c FulfilLine) Execute(ctx context.Context, d *dcb.Decision) error {
	settled, err := isSettled.Load(ctx, d, c.Line.Tags()...)
	if err == nil && !settled {
		d.Raise(domain.LineFulfilled{Line: c.Line})
	}
	return err
}
