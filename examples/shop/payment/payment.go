// Package payment takes the payment for each order: an outside call with a
// command back.
package payment

import (
	"context"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
)

// A Gateway takes money. It must answer a key that it has seen as it did before.
type Gateway interface {
	Charge(ctx context.Context, cents int64, key string) (Charge, error)
}

// A Charge is the gateway's answer. A decline is an answer too, and no error:
// asking again would not change it.
type Charge struct {
	Reference string
	// Declined says why no money was taken.
	Declined string
}

// Configure adds the feature.
func Configure(b *duly.Builder) { b.Add(newList(duly.Port[Gateway](b))) }

func newList(gateway Gateway) *managed.List[int64] {
	return managed.New("TakePayment", managed.Translation[int64, Charge]{
		System: "PaymentGateway",
		Collect: dcb.NewFold(dcb.On(func(c *managed.Collector[int64], e dcb.Event[domain.OrderPlaced]) {
			c.Add(string(domain.Order.ID(e)), e.Data.Cents)
		})),
		Translate: func(ctx context.Context, item managed.Item[int64]) (Charge, error) {
			return gateway.Charge(ctx, item.Value, item.Key.String())
		},
		OnAnswer: func(item managed.Item[int64], charge Charge) dcb.Command {
			if charge.Declined != "" {
				return dcb.Raise(domain.PaymentFailed{Reason: charge.Declined}, domain.Order.Tag(domain.OrderID(item.ID)))
			}
			return ConfirmPayment{Order: domain.OrderID(item.ID), Reference: charge.Reference}
		},
		// A charge that timed out may have gone through, so no answer is no failure.
		// The abandoned row waits for an operator, whose retry asks under the same key.
		OnExhausted: managed.Silent[int64],
		MaxAttempts: 5,
	})
}
