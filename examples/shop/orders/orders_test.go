package orders

import (
	"testing"

	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/testing/dulytest"
)

func TestAnOrderIsPlacedOnceWithItsDeadline(t *testing.T) {
	pens := []domain.ProductID{"pen"}
	place := PlaceOrder{Order: "o-1", Email: "one@example.com", Products: pens, Cents: 300}
	placed := domain.OrderPlaced{Email: "one@example.com", Products: pens, Cents: 300, PayBy: dulytest.Epoch().Add(TimeToPay)}
	dulytest.Command(t).
		When(place).ThenEvents(dulytest.Tagged(placed, domain.Order.Tag("o-1"))).
		When(place).ThenRejected("placed already").
		When(PlaceOrder{Order: "o-2", Email: "one@example.com", Products: pens}).ThenRejected("a price above zero")
}
