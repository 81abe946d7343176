package domain

import "time"

type ofOrder struct{}

// Stream puts the events that embed ofOrder in their stream.
func (ofOrder) Stream() string { return OrderStream }

// OrderPlaced begins an order, which expires unless it is paid by PayBy.
type OrderPlaced struct {
	ofOrder
	Email    string      `json:"email"`
	Products []ProductID `json:"products"`
	Cents    int64       `json:"cents"`
	PayBy    time.Time   `json:"payBy"`
}

// EventType implements dcb.Payload.
func (OrderPlaced) EventType() string { return "OrderPlaced" }

// OrderPaid says that the gateway has taken the money.
type OrderPaid struct {
	ofOrder
	Cents     int64  `json:"cents"`
	Reference string `json:"reference"`
}

// EventType implements dcb.Payload.
func (OrderPaid) EventType() string { return "OrderPaid" }

// PaymentFailed says that the gateway declined, so no money was taken.
type PaymentFailed struct {
	ofOrder
	Reason string `json:"reason"`
}

// EventType implements dcb.Payload.
func (PaymentFailed) EventType() string { return "PaymentFailed" }

// OrderShipped says that the parcel is on its way.
type OrderShipped struct {
	ofOrder
	Email    string      `json:"email"`
	Products []ProductID `json:"products"`
}

// EventType implements dcb.Payload.
func (OrderShipped) EventType() string { return "OrderShipped" }

// OrderExpired ends an order that was not paid in time.
type OrderExpired struct {
	ofOrder
}

// EventType implements dcb.Payload.
func (OrderExpired) EventType() string { return "OrderExpired" }
