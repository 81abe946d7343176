package payment

import (
	"context"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/examples/shop/orders"
)

// ConfirmPayment marks an order as paid. Money that was taken for an order which
// has expired needs a person, so the rejection parks the item.
type ConfirmPayment struct {
	Order     domain.OrderID
	Reference string
}

// Execute implements dcb.Command.
func (c ConfirmPayment) Execute(ctx context.Context, d *dcb.Decision) error {
	order, err := orders.Load(ctx, d, c.Order)
	switch {
	case err != nil || order.Paid:
		return err
	case !order.Placed || order.Expired:
		return dcb.Reject("order %s is not open: refund %s", c.Order, c.Reference)
	}
	d.Raise(domain.OrderPaid{Cents: order.Cents, Reference: c.Reference}, domain.Order.Tag(c.Order))
	return nil
}
