// Package simulated stands in for the shop's outside systems.
package simulated

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/examples/shop/geocoding"
	"github.com/duly-go/duly/examples/shop/payment"
)

// cardLimit is the most cents that the gateway takes at once.
const cardLimit = 100_000

var errDown = errors.New("connection refused")

// A World is a payment gateway, a mail service and a geocoder. Like real ones,
// they act once for each key. The zero World is up.
type World struct {
	// Down makes every call fail.
	Down atomic.Bool

	mu      sync.Mutex
	charges map[string]payment.Charge
	mails   map[string]string
}

// Charge implements payment.Gateway.
func (w *World) Charge(_ context.Context, cents int64, key string) (payment.Charge, error) {
	if w.Down.Load() {
		return payment.Charge{}, errDown
	}
	if cents > cardLimit {
		return payment.Charge{Declined: "over the card's limit"}, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.charges == nil {
		w.charges = map[string]payment.Charge{}
	}
	if _, known := w.charges[key]; !known {
		w.charges[key] = payment.Charge{Reference: fmt.Sprintf("ch-%d", len(w.charges)+1)}
	}
	return w.charges[key], nil
}

// SendTracking implements tracking.Mailer.
func (w *World) SendTracking(_ context.Context, to string, _ domain.OrderID, key string) error {
	if w.Down.Load() {
		return errDown
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.mails == nil {
		w.mails = map[string]string{}
	}
	w.mails[key] = to
	return nil
}

// Locate implements geocoding.Geocoder. It knows one address.
func (w *World) Locate(_ context.Context, address string) (*geocoding.Point, error) {
	if w.Down.Load() {
		return nil, errDown
	}
	if address != "1 Quay" {
		return nil, nil
	}
	return &geocoding.Point{Latitude: 51.22, Longitude: 4.4}, nil
}

// Effects counts the charges that were taken and the mails that were sent.
func (w *World) Effects() (charges, mails int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.charges), len(w.mails)
}
