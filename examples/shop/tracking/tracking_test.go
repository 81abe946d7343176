package tracking

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/testing/dulytest"
)

type fakeMailer struct {
	err error
	// sent holds each mail's address by its key.
	sent map[string]string
}

func (m *fakeMailer) SendTracking(ctx context.Context, to string, _ domain.OrderID, key string) error {
	dulytest.OutsideCall(ctx, "mail", key)
	if m.err == nil {
		m.sent[key] = to
	}
	return m.err
}

var shipped = dulytest.Tagged(domain.OrderShipped{Email: "one@example.com"}, domain.Order.Tag("o-1"))

func TestAnOrderGetsOneMailWhateverIsRepeated(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		mailer := &fakeMailer{sent: map[string]string{}}
		dulytest.Managed(t, newList(mailer)).
			Given(shipped).WhenSettled().ThenNoEvents().ThenItem("o-1", mail{To: "one@example.com", Order: "o-1"}).
			Given(shipped).WhenSettled().ThenRow("o-1", managed.Completed, 1)
		if len(mailer.sent) != 1 {
			t.Errorf("sent %v, want one mail", mailer.sent)
		}
	})
}

func TestAnAbandonedMailWaitsForAnOperator(t *testing.T) {
	mailer := &fakeMailer{err: errors.New("mailbox full"), sent: map[string]string{}}
	dulytest.Managed(t, newList(mailer)).
		Given(shipped).
		WhenTimePasses(time.Hour).ThenNoEvents().ThenRow("o-1", managed.Abandoned, 3).
		Do(func() { mailer.err = nil }).
		WhenInstructed(ops.Instruction{Action: ops.Retry, Item: "o-1"}).ThenRow("o-1", managed.Completed, 1)
}
