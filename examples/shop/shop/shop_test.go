package shop_test

import (
	"testing"
	"time"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/examples/shop/orders"
	"github.com/duly-go/duly/examples/shop/shop"
	"github.com/duly-go/duly/examples/shop/simulated"
	"github.com/duly-go/duly/testing/dulytest"
)

func TestAnOrderIsChargedAndMailedOnceWhereverTheShopCrashes(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		world := &simulated.World{}
		dulytest.App(t, shop.Config(shop.Outside{Gateway: world, Mailer: world, Geocoder: world})).
			When(orders.PlaceOrder{Order: "o-1", Email: "one@example.com", Products: []domain.ProductID{"pen"}, Cents: 300}).
			WhenTimePasses(time.Minute).
			ThenRows("FulfilLines", managed.Completed, "o-1:pen").
			ThenRows("SendTrackingMail", managed.Completed, "o-1").
			ThenTodo("ExpireOrders")
		if charges, mails := world.Effects(); charges != 1 || mails != 1 {
			t.Errorf("charges: %d, mails: %d, want one of each", charges, mails)
		}
	})
}
