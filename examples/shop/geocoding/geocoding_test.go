package geocoding

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/testing/dulytest"
)

type fakeGeocoder struct{ err error }

func (g fakeGeocoder) Locate(_ context.Context, address string) (*Point, error) {
	return map[string]*Point{"1 Quay": {Latitude: 51, Longitude: 4}}[address], g.err
}

func ofCustomer(event dcb.Payload) dcb.Payload {
	return dulytest.Tagged(event, domain.Customer.Tag("c-1"))
}

var registered = ofCustomer(domain.CustomerRegistered{Address: "1 Quay"})

func TestEachAddressOfACustomerIsLookedUpOnce(t *testing.T) {
	dulytest.Managed(t, newList(fakeGeocoder{})).
		Given(registered).
		WhenSettled().ThenEvents(ofCustomer(domain.AddressLocated{Address: "1 Quay", Latitude: 51, Longitude: 4})).
		Given(ofCustomer(domain.CustomerMoved{Address: "Nowhere"})).
		WhenSettled().ThenEvents(ofCustomer(domain.AddressUnresolvable{Address: "Nowhere", Reason: "there is no such address"})).
		Given(ofCustomer(domain.CustomerMoved{Address: "1 Quay"})).
		WhenSettled().ThenNoEvents().ThenRows(managed.Completed, "c-1:1 Quay", "c-1:Nowhere")
}

func TestTheCustomerHearsOnceThatTheGeocoderNeverAnswered(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		dulytest.Managed(t, newList(fakeGeocoder{err: errors.New("timed out")})).
			Given(registered).
			WhenTimePasses(10*time.Second).ThenNoEvents().ThenRow("c-1:1 Quay", managed.Failed, 2).
			WhenTimePasses(20*time.Second).ThenEvents(ofCustomer(domain.AddressUnresolvable{Address: "1 Quay", Reason: "timed out"})).
			ThenRow("c-1:1 Quay", managed.Abandoned, 3)
	})
}
