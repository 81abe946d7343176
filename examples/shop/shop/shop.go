// Package shop puts the features together into one app.
package shop

import (
	"github.com/duly-go/duly"
	"github.com/duly-go/duly/examples/shop/closing"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/examples/shop/expiry"
	"github.com/duly-go/duly/examples/shop/fulfilment"
	"github.com/duly-go/duly/examples/shop/geocoding"
	"github.com/duly-go/duly/examples/shop/payment"
	"github.com/duly-go/duly/examples/shop/shipping"
	"github.com/duly-go/duly/examples/shop/tracking"
)

// Outside holds the other systems that a shop talks to.
type Outside struct {
	Gateway  payment.Gateway
	Mailer   tracking.Mailer
	Geocoder geocoding.Geocoder
}

// Config describes the shop, for duly.Build or for a test.
func Config(outside Outside) duly.Config {
	return duly.Config{
		Name:     "shop",
		Streams:  []string{domain.OrderStream, domain.CustomerStream, domain.InventoryStream},
		Adapters: []duly.Adapter{duly.Bind(outside.Gateway), duly.Bind(outside.Mailer), duly.Bind(outside.Geocoder)},
		Features: []duly.Feature{
			payment.Configure, shipping.Configure, fulfilment.Configure, tracking.Configure,
			geocoding.Configure, expiry.Configure, closing.Configure,
		},
	}
}
