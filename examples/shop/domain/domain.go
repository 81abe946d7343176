// Package domain holds the shop's events, which are all that its features share.
//
// Orders and customers are aggregates: each has a stream, and the id of the one
// an event is about stands in a tag and not in the payload. The warehouse reports
// to the inventory stream, whose events name their own subjects.
package domain

import "github.com/duly-go/duly/dcb"

// The shop's streams, beside the default one.
const (
	OrderStream     = "orders"
	CustomerStream  = "customers"
	InventoryStream = "inventory"
)

type (
	// OrderID identifies an order.
	OrderID string
	// CustomerID identifies a customer.
	CustomerID string
	// ProductID identifies a product.
	ProductID string
)

// The things that events are about.
const (
	Order    dcb.Entity[OrderID]    = "order"
	Customer dcb.Entity[CustomerID] = "customer"
	Product  dcb.Entity[ProductID]  = "product"
)

// BooksClosed sums up the payments since the closing before.
type BooksClosed struct {
	Day    string `json:"day"`
	Orders int    `json:"orders"`
	Cents  int64  `json:"cents"`
}

// EventType implements dcb.Payload.
func (BooksClosed) EventType() string { return "BooksClosed" }
