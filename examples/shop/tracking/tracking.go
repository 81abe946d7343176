// Package tracking mails a tracking link for each shipped order: an outside call
// with no command back.
package tracking

import (
	"context"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
)

// A Mailer sends mail, once for each key.
type Mailer interface {
	SendTracking(ctx context.Context, to string, order domain.OrderID, key string) error
}

type mail struct {
	To    string
	Order domain.OrderID
}

// Configure adds the feature.
func Configure(b *duly.Builder) { b.Add(newList(duly.Port[Mailer](b))) }

func newList(mailer Mailer) *managed.List[mail] {
	return managed.New("SendTrackingMail", managed.Translation[mail, struct{}]{
		System: "MailService",
		Collect: dcb.NewFold(dcb.On(func(c *managed.Collector[mail], e dcb.Event[domain.OrderShipped]) {
			order := domain.Order.ID(e)
			c.Add(string(order), mail{To: e.Data.Email, Order: order})
		})),
		Translate: func(ctx context.Context, item managed.Item[mail]) (struct{}, error) {
			return struct{}{}, mailer.SendTracking(ctx, item.Value.To, item.Value.Order, item.Key.String())
		},
		OnExhausted: managed.Silent[mail],
		MaxAttempts: 3,
	})
}
