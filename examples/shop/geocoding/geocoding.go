// Package geocoding puts customers' addresses on the map: an outside call that
// tells the domain when its attempts run out.
package geocoding

import (
	"context"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
)

// A Geocoder finds an address. It returns nil for one that does not exist, and
// an error only if it could not look.
type Geocoder interface {
	Locate(ctx context.Context, address string) (*Point, error)
}

// A Point is a place on the map.
type Point struct {
	Latitude, Longitude float64
}

type lookup struct {
	Customer domain.CustomerID
	Address  string
}

// Configure adds the feature.
func Configure(b *duly.Builder) { b.Add(newList(duly.Port[Geocoder](b))) }

func newList(geocoder Geocoder) *managed.List[lookup] {
	return managed.New("GeocodeAddress", managed.Translation[lookup, *Point]{
		System: "Geocoder",
		Collect: dcb.NewFold(
			dcb.On(func(c *managed.Collector[lookup], e dcb.Event[domain.CustomerRegistered]) {
				collect(c, domain.Customer.ID(e), e.Data.Address)
			}),
			dcb.On(func(c *managed.Collector[lookup], e dcb.Event[domain.CustomerMoved]) {
				collect(c, domain.Customer.ID(e), e.Data.Address)
			}),
		),
		Translate: func(ctx context.Context, item managed.Item[lookup]) (*Point, error) {
			return geocoder.Locate(ctx, item.Value.Address)
		},
		OnAnswer: func(item managed.Item[lookup], point *Point) dcb.Command {
			if point == nil {
				return unresolvable(item, "there is no such address")
			}
			located := domain.AddressLocated{Address: item.Value.Address, Latitude: point.Latitude, Longitude: point.Longitude}
			return dcb.Raise(located, domain.Customer.Tag(item.Value.Customer))
		},
		OnExhausted: unresolvable,
		MaxAttempts: 3,
	})
}

// collect puts the address in the id: by the customer alone, a move would look
// like work that is done.
func collect(c *managed.Collector[lookup], customer domain.CustomerID, address string) {
	c.Add(string(customer)+":"+address, lookup{Customer: customer, Address: address})
}

func unresolvable(item managed.Item[lookup], reason string) dcb.Command {
	return dcb.Raise(domain.AddressUnresolvable{Address: item.Value.Address, Reason: reason}, domain.Customer.Tag(item.Value.Customer))
}
