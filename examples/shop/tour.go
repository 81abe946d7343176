package main

import (
	"time"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/examples/shop/orders"
	"github.com/duly-go/duly/ops"
)

func (t *tour) tell() {
	t.open()

	t.say("A customer orders a pen and ink while the payment gateway is down. Shipping waits for the payment.")
	t.world.Down.Store(true)
	t.execute(orders.PlaceOrder{Order: "o-1", Email: "one@example.com", Products: []domain.ProductID{"pen", "ink"}, Cents: 4200})
	t.showRow("TakePayment", "o-1", managed.Failed, 1)
	t.showRow("ShipOrders", "o-1", managed.Pending, 0)

	t.say("The warehouse reserves the pen, in a stream of its own.")
	t.execute(dcb.Raise(domain.StockReserved{Line: domain.Line{Order: "o-1", Product: "pen"}}))
	t.showRow("FulfilLines", "o-1:pen", managed.Completed, 1)

	t.say("The shop restarts. The gateway is back for the second attempt, and its answer becomes a command.")
	t.open()
	t.world.Down.Store(false)
	t.pass(10*time.Second, "TakePayment")
	t.showRow("TakePayment", "o-1", managed.Completed, 2)
	t.showEvents(domain.OrderPaid{})

	t.say("The next sweep ships the order. That names both lines, but the pen is done already. A mail goes out.")
	t.instruct(ops.Sweep, "ShipOrders", "")
	t.showRow("ShipOrders", "o-1", managed.Completed, 1)
	t.showRow("FulfilLines", "o-1:ink", managed.Completed, 1)
	t.showEvents(domain.LineFulfilled{})
	t.showRow("SendTrackingMail", "o-1", managed.Completed, 1)

	t.say("A customer registers an address while the geocoder is down. After three attempts the domain is told.")
	t.world.Down.Store(true)
	t.execute(dcb.Raise(domain.CustomerRegistered{Address: "1 Quay"}, domain.Customer.Tag("c-1")))
	t.showRow("GeocodeAddress", "c-1:1 Quay", managed.Failed, 1)
	t.pass(10*time.Second, "GeocodeAddress")
	t.showRow("GeocodeAddress", "c-1:1 Quay", managed.Failed, 2)
	t.pass(20*time.Second, "GeocodeAddress")
	t.showRow("GeocodeAddress", "c-1:1 Quay", managed.Abandoned, 3)
	t.showEvents(domain.AddressUnresolvable{})

	t.say("The geocoder is back, and an operator retries the item.")
	t.world.Down.Store(false)
	t.instruct(ops.Retry, "GeocodeAddress", "c-1:1 Quay")
	t.showEvents(domain.AddressLocated{})

	t.say("Another customer's card is declined. That is an answer, so nothing is retried, and two hours later the order expires.")
	t.execute(orders.PlaceOrder{Order: "o-2", Email: "two@example.com", Products: []domain.ProductID{"desk"}, Cents: 250_000})
	t.showEvents(domain.PaymentFailed{})
	t.pass(orders.TimeToPay, "ExpireOrders")
	t.showEvents(domain.OrderExpired{})
	t.showRow("ShipOrders", "o-2", managed.Completed, 0)

	t.say("At midnight the books are closed.")
	t.pass(13*time.Hour, "CloseBooks")
	t.showEvents(domain.BooksClosed{})
	t.showEffects()
}
