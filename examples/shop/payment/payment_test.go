package payment

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/testing/dulytest"
)

type fakeGateway struct {
	answer Charge
	err    error
}

func (g *fakeGateway) Charge(ctx context.Context, _ int64, key string) (Charge, error) {
	dulytest.OutsideCall(ctx, "charge", key)
	return g.answer, g.err
}

func ofOrder(event dcb.Payload) dcb.Payload { return dulytest.Tagged(event, domain.Order.Tag("o-1")) }

var (
	placed = ofOrder(domain.OrderPlaced{Cents: 300})
	paid   = ofOrder(domain.OrderPaid{Cents: 300, Reference: "ch-1"})
)

func TestAPaymentOutlastsAnOutageAndAnyCrash(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		gateway := &fakeGateway{answer: Charge{Reference: "ch-1"}, err: errors.New("no route to host")}
		dulytest.Managed(t, newList(gateway)).
			Given(placed).
			WhenSettled().ThenNoEvents().ThenRow("o-1", managed.Failed, 1).
			Do(func() { gateway.err = nil }).
			WhenTimePasses(10*time.Second).ThenEvents(paid).ThenRow("o-1", managed.Completed, 2)
	})
}

func TestADeclineIsNotRetried(t *testing.T) {
	dulytest.Managed(t, newList(&fakeGateway{answer: Charge{Declined: "card expired"}})).
		Given(placed).
		WhenTimePasses(time.Hour).ThenEvents(ofOrder(domain.PaymentFailed{Reason: "card expired"})).ThenRow("o-1", managed.Completed, 1)
}

func TestAChargeThatIsNeverAnsweredIsNotCalledFailed(t *testing.T) {
	gateway := &fakeGateway{answer: Charge{Reference: "ch-1"}, err: context.DeadlineExceeded}
	dulytest.Managed(t, newList(gateway)).
		Given(placed).
		WhenTimePasses(time.Hour).ThenNoEvents().ThenRow("o-1", managed.Abandoned, 5).
		Do(func() { gateway.err = nil }).
		WhenInstructed(ops.Instruction{Action: ops.Retry, Item: "o-1"}).ThenEvents(paid)
}

func TestMoneyTakenForAnExpiredOrderIsParked(t *testing.T) {
	dulytest.Managed(t, newList(&fakeGateway{answer: Charge{Reference: "ch-1"}})).
		Given(placed, ofOrder(domain.OrderExpired{})).
		WhenTimePasses(time.Hour).ThenNoEvents().ThenFailed("refund ch-1").ThenRow("o-1", managed.Abandoned, 1)
}

func TestOrdersFromBeforeTheDeploymentAreNotCharged(t *testing.T) {
	dulytest.Managed(t, newList(&fakeGateway{})).
		GivenBeforeDeployment(placed).
		WhenSettled().ThenNoEvents().ThenRows(managed.Pending)
}
