// Package expiry ends orders that are not paid by their deadline. A deadline
// needs a list of one's own, whose items have a due time.
package expiry

import (
	"context"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/examples/shop/orders"
)

type queue = automation.Queue[domain.OrderID, struct{}]

var unpaid = dcb.NewFold(
	dcb.On(func(q *queue, e dcb.Event[domain.OrderPlaced]) { q.AddAt(domain.Order.ID(e), struct{}{}, e.Data.PayBy) }),
	dcb.On(func(q *queue, e dcb.Event[domain.OrderPaid]) { q.Remove(domain.Order.ID(e)) }),
	dcb.On(func(q *queue, e dcb.Event[domain.OrderExpired]) { q.Remove(domain.Order.ID(e)) }),
)

// Configure adds the feature.
func Configure(b *duly.Builder) { b.Add(newAutomation()) }

func newAutomation() *automation.Automation[domain.OrderID, struct{}] {
	return automation.New("ExpireOrders", automation.NewTodoList("UnpaidOrders", unpaid),
		func(ctx context.Context, w *automation.Writer, item automation.Item[domain.OrderID, struct{}]) error {
			_, err := w.Execute(ctx, ExpireOrder{Order: item.ID}, item.Key("order-expired"))
			return err
		})
}

// ExpireOrder ends an order, unless its payment got there first.
type ExpireOrder struct {
	Order domain.OrderID
}

// Execute implements dcb.Command.
func (c ExpireOrder) Execute(ctx context.Context, d *dcb.Decision) error {
	order, err := orders.Load(ctx, d, c.Order)
	if err == nil && order.Placed && !order.Paid && !order.Expired {
		d.Raise(domain.OrderExpired{}, domain.Order.Tag(c.Order))
	}
	return err
}
