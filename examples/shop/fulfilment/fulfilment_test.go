package fulfilment

import (
	"testing"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/examples/shop/domain"
	"github.com/duly-go/duly/testing/dulytest"
)

var (
	pen     = domain.Line{Order: "o-1", Product: "pen"}
	ink     = domain.Line{Order: "o-1", Product: "ink"}
	shipped = dulytest.Tagged(domain.OrderShipped{Products: []domain.ProductID{"pen", "ink"}}, domain.Order.Tag("o-1"))
)

func TestALineThatBothSourcesNameIsFulfilledOnce(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		dulytest.Managed(t, newList()).
			Given(domain.StockReserved{Line: pen}).WhenSettled().ThenEvents(domain.LineFulfilled{Line: pen}).
			Given(shipped).WhenSettled().ThenEvents(domain.LineFulfilled{Line: ink}).
			Given(domain.StockReserved{Line: ink}).WhenSettled().ThenNoEvents().
			ThenRows(managed.Completed, "o-1:pen", "o-1:ink")
	})
}

func TestALineThatWasDroppedBeforeTheOrderShippedIsLeftAlone(t *testing.T) {
	dulytest.Managed(t, newList()).
		Given(domain.StockReleased{Line: ink}).WhenSettled().
		Given(shipped).WhenSettled().ThenEvents(domain.LineFulfilled{Line: pen}).ThenRow("o-1:ink", managed.Completed, 0)
}

func TestTheCommandKnowsWorkThatIsDone(t *testing.T) {
	dulytest.Command(t).Given(domain.LineFulfilled{Line: pen}, domain.StockReleased{Line: ink}).
		When(FulfilLine{Line: pen}).ThenNoEvents().
		When(FulfilLine{Line: ink}).ThenNoEvents()
}
