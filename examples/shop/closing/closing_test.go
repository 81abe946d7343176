package closing

import (
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/testing/dulytest"
)

func TestEachPaymentIsInOneClosing(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		dulytest.App(t, duly.Config{Streams: []string{domain.OrderStream}, Features: []duly.Feature{Configure}}).
			Given(domain.OrderPaid{Cents: 300}, domain.OrderPaid{Cents: 50}).
			WhenTimePasses(24 * time.Hour).ThenEvents(domain.BooksClosed{Day: "2024-01-01", Orders: 2, Cents: 350}).
			Given(domain.OrderPaid{Cents: 7}).
			WhenTimePasses(24 * time.Hour).ThenEvents(domain.BooksClosed{Day: "2024-01-02", Orders: 1, Cents: 7})
	})
}
