// Package orders is the Order aggregate: its state, and the command that begins it.
package orders

import (
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
)

// TimeToPay is how long an order waits for its payment.
const TimeToPay = 2 * time.Hour

// An Order is what the commands about one order decide on.
type Order struct {
	domain.OrderPlaced
	Placed, Paid, Shipped, Expired bool
}

var state = dcb.NewFold(
	dcb.On(func(o *Order, e dcb.Event[domain.OrderPlaced]) { o.OrderPlaced, o.Placed = e.Data, true }),
	dcb.On(func(o *Order, _ dcb.Event[domain.OrderPaid]) { o.Paid = true }),
	dcb.On(func(o *Order, _ dcb.Event[domain.OrderShipped]) { o.Shipped = true }),
	dcb.On(func(o *Order, _ dcb.Event[domain.OrderExpired]) { o.Expired = true }),
)

// Load returns an order, and makes it the decision's boundary.
func Load(ctx context.Context, d *dcb.Decision, id domain.OrderID) (Order, error) {
	return state.Load(ctx, d, domain.Order.Tag(id))
}

// PlaceOrder begins an order.
type PlaceOrder struct {
	Order    domain.OrderID
	Email    string
	Products []domain.ProductID
	Cents    int64
}

// Execute implements dcb.Command.
func (c PlaceOrder) Execute(ctx context.Context, d *dcb.Decision) error {
	switch order, err := Load(ctx, d, c.Order); {
	case err != nil:
		return err
	case order.Placed:
		return dcb.Reject("order %s is placed already", c.Order)
	case c.Email == "" || len(c.Products) == 0 || c.Cents <= 0:
		return dcb.Reject("order %s needs a mail address, a product and a price above zero", c.Order)
	}
	placed := domain.OrderPlaced{Email: c.Email, Products: c.Products, Cents: c.Cents, PayBy: d.Now().Add(TimeToPay)}
	d.Raise(placed, domain.Order.Tag(c.Order))
	return nil
}
