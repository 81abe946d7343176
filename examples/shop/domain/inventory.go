package domain

import "github.com/duly-go/duly/dcb"

type ofInventory struct{}

// Stream puts the events that embed ofInventory in their stream.
func (ofInventory) Stream() string { return InventoryStream }

// A Line is one product of one order.
type Line struct {
	Order   OrderID   `json:"order"`
	Product ProductID `json:"product"`
}

// Tags tags the events that embed a line.
func (l Line) Tags() []dcb.Tag { return []dcb.Tag{Order.Tag(l.Order), Product.Tag(l.Product)} }

// StockReserved says that the warehouse has set a line aside.
type StockReserved struct {
	ofInventory
	Line
}

// EventType implements dcb.Payload.
func (StockReserved) EventType() string { return "StockReserved" }

// StockReleased says that the warehouse has dropped a line, which it cannot supply.
type StockReleased struct {
	ofInventory
	Line
}

// EventType implements dcb.Payload.
func (StockReleased) EventType() string { return "StockReleased" }

// LineFulfilled books a line out of the stock.
type LineFulfilled struct {
	ofInventory
	Line
}

// EventType implements dcb.Payload.
func (LineFulfilled) EventType() string { return "LineFulfilled" }
