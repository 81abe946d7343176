// Package shipping ships placed orders: a managed automation that waits for more
// data, here the payment.
package shipping

import (
	"context"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/examples/shop/orders"
	"github.com/duly-go/duly/readmodel"
)

// paidOrders holds the orders that are paid and not shipped.
type paidOrders = readmodel.Map[domain.OrderID, struct{}]

// Configure adds the feature.
func Configure(b *duly.Builder) {
	paid := newPaidOrders()
	b.Add(paid, newList(paid))
}

func newPaidOrders() *readmodel.Publishing[paidOrders] {
	return readmodel.NewPublishing("PaidOrders", dcb.NewFold(
		dcb.On(func(p *paidOrders, e dcb.Event[domain.OrderPaid]) { p.Set(domain.Order.ID(e), struct{}{}) }),
		dcb.On(func(p *paidOrders, e dcb.Event[domain.OrderShipped]) { p.Delete(domain.Order.ID(e)) }),
	))
}

func newList(paid *readmodel.Publishing[paidOrders]) *managed.List[domain.OrderID] {
	return managed.New("ShipOrders", managed.Automation[domain.OrderID]{
		Collect: dcb.NewFold(dcb.On(func(c *managed.Collector[domain.OrderID], e dcb.Event[domain.OrderPlaced]) {
			order := domain.Order.ID(e)
			c.Add(string(order), order)
		})),
		Resolve: dcb.NewFold(
			dcb.On(func(r *managed.Resolver, e dcb.Event[domain.OrderShipped]) { r.Complete(string(domain.Order.ID(e))) }),
			dcb.On(func(r *managed.Resolver, e dcb.Event[domain.OrderExpired]) { r.Complete(string(domain.Order.ID(e))) }),
		),
		Process: func(ctx context.Context, item managed.Item[domain.OrderID]) (dcb.Command, error) {
			state, err := paid.Latest(ctx)
			if _, isPaid := state.Get(item.Value); !isPaid {
				return nil, err // it waits for the next sweep
			}
			return ShipOrder{Order: item.Value}, nil
		},
		MaxAttempts:       3,
		HeartbeatInterval: 30 * time.Second,
	})
}

// ShipOrder ships a paid order, once.
type ShipOrder struct {
	Order domain.OrderID
}

// Execute implements dcb.Command.
func (c ShipOrder) Execute(ctx context.Context, d *dcb.Decision) error {
	order, err := orders.Load(ctx, d, c.Order)
	switch {
	case err != nil || order.Shipped:
		return err
	case !order.Paid:
		return dcb.Reject("order %s is not paid", c.Order)
	}
	d.Raise(domain.OrderShipped{Email: order.Email, Products: order.Products}, domain.Order.Tag(c.Order))
	return nil
}
