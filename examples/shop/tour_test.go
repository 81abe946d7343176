package main

import "log"

func Example() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// A customer orders a pen and ink while the payment gateway is down. Shipping waits for the payment.
	//    row    TakePayment          o-1          failed, attempt 1 of 5: connection refused
	//    row    ShipOrders           o-1          pending
	//
	// The warehouse reserves the pen, in a stream of its own.
	//    row    FulfilLines          o-1:pen      completed, attempt 1 of 3
	//
	// The shop restarts. The gateway is back for the second attempt, and its answer becomes a command.
	//    row    TakePayment          o-1          completed, attempt 2 of 5
	//    event  OrderPaid            {"cents":4200,"reference":"ch-1"}
	//
	// The next sweep ships the order. That names both lines, but the pen is done already. A mail goes out.
	//    row    ShipOrders           o-1          completed, attempt 1 of 3
	//    row    FulfilLines          o-1:ink      completed, attempt 1 of 3
	//    event  LineFulfilled        {"order":"o-1","product":"pen"}
	//    event  LineFulfilled        {"order":"o-1","product":"ink"}
	//    row    SendTrackingMail     o-1          completed, attempt 1 of 3
	//
	// A customer registers an address while the geocoder is down. After three attempts the domain is told.
	//    row    GeocodeAddress       c-1:1 Quay   failed, attempt 1 of 3: connection refused
	//    row    GeocodeAddress       c-1:1 Quay   failed, attempt 2 of 3: connection refused
	//    row    GeocodeAddress       c-1:1 Quay   abandoned, attempt 3 of 3: connection refused
	//    event  AddressUnresolvable  {"address":"1 Quay","reason":"connection refused"}
	//
	// The geocoder is back, and an operator retries the item.
	//    event  AddressLocated       {"address":"1 Quay","latitude":51.22,"longitude":4.4}
	//
	// Another customer's card is declined. That is an answer, so nothing is retried, and two hours later the order expires.
	//    event  PaymentFailed        {"reason":"over the card's limit"}
	//    event  OrderExpired         {}
	//    row    ShipOrders           o-2          completed
	//
	// At midnight the books are closed.
	//    event  BooksClosed          {"day":"2030-03-01","orders":1,"cents":4200}
	//
	// The outside world saw charges: 1, mails: 1.
}
