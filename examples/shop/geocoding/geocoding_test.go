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

func ofAda(event dcb.Payload) dcb.Payload { return dulytest.Tagged(event, domain.Customer.Tag("ada")) }

var registered = ofAda(domain.CustomerRegistered{Address: "1 Quay"})

func TestEachAddressOfACustomerIsLookedUpOnce(t *testing.T) {
	dulytest.Managed(t, newList(fakeGeocoder{})).
		Given(registered).
		WhenSettled().ThenEvents(ofAda(domain.AddressLocated{Address: "1 Quay", Latitude: 51, Longitude: 4})).
		Given(ofAda(domain.CustomerMoved{Address: "Nowhere"})).
		WhenSettled().ThenEvents(ofAda(domain.AddressUnresolvable{Address: "Nowhere", Reason: "there is no such address"})).
		Given(ofAda(domain.CustomerMoved{Address: "1 Quay"})).
		WhenSettled().ThenNoEvents().ThenRows(managed.Completed, "ada:1 Quay", "ada:Nowhere")
}

func TestTheCustomerHearsOnceThatTheGeocoderNeverAnswered(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		dulytest.Managed(t, newList(fakeGeocoder{err: errors.New("timed out")})).
			Given(registered).
			WhenTimePasses(10*time.Second).ThenNoEvents().ThenRow("ada:1 Quay", managed.Failed, 2).
			WhenTimePasses(20*time.Second).ThenEvents(ofAda(domain.AddressUnresolvable{Address: "1 Quay", Reason: "timed out"})).
			ThenRow("ada:1 Quay", managed.Abandoned, 3)
	})
}
