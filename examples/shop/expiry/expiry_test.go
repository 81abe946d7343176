package expiry

import (
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/testing/dulytest"
)

func of(order domain.OrderID, event dcb.Payload) dcb.Payload {
	return dulytest.Tagged(event, domain.Order.Tag(order))
}

var placed = domain.OrderPlaced{PayBy: dulytest.Epoch().Add(time.Hour)}

func TestOnlyTheUnpaidOrderExpiresAndAtItsDeadline(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		dulytest.Automation(t, newAutomation()).
			Given(of("o-1", placed), of("o-2", placed), of("o-1", domain.OrderPaid{})).
			WhenTimePasses(time.Hour - time.Second).ThenNoEvents().ThenDeferred("o-2").
			WhenTimePasses(time.Second).ThenEvents(of("o-2", domain.OrderExpired{})).ThenTodo()
	})
}

func TestAPaymentAtTheLastMomentWins(t *testing.T) {
	dulytest.Command(t).Given(of("o-1", placed), of("o-1", domain.OrderPaid{})).
		When(ExpireOrder{Order: "o-1"}).ThenNoEvents()
}
