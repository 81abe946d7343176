package shipping

import (
	"testing"
	"time"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/testing/dulytest"
)

func ofOrder(event dcb.Payload) dcb.Payload { return dulytest.Tagged(event, domain.Order.Tag("o-1")) }

var (
	placed  = ofOrder(domain.OrderPlaced{Email: "one@example.com"})
	paid    = ofOrder(domain.OrderPaid{})
	shipped = ofOrder(domain.OrderShipped{Email: "one@example.com"})
)

func shipping(t testing.TB) *dulytest.ManagedTest[domain.OrderID] {
	paid := newPaidOrders()
	return dulytest.Managed(t, newList(paid), paid)
}

func TestAnOrderShipsAtTheFirstSweepAfterItsPayment(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		shipping(t).Given(placed).
			WhenTimePasses(time.Hour).ThenNoEvents().ThenRow("o-1", managed.Pending, 0).
			Given(paid).
			WhenTimePasses(30*time.Second).ThenEvents(shipped).ThenRow("o-1", managed.Completed, 1)
	})
}

func TestAnExpiredOrderWaitsNoLonger(t *testing.T) {
	shipping(t).Given(placed, ofOrder(domain.OrderExpired{})).
		WhenSettled().ThenNoEvents().ThenRow("o-1", managed.Completed, 0)
}

func TestOnlyAPaidOrderShipsAndOnlyOnce(t *testing.T) {
	dulytest.Command(t).Given(placed).
		When(ShipOrder{Order: "o-1"}).ThenRejected("not paid").
		Given(paid, shipped).
		When(ShipOrder{Order: "o-1"}).ThenNoEvents()
}
