package automation_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
)

type (
	RefundGranted struct {
		Order string
		Cents int64
	}
	RefundPostponed struct {
		Order string
		Until time.Time
	}
	RefundPaid      struct{ Order string }
	RefundAbandoned struct{ Order, Reason string }
)

func (RefundGranted) EventType() string   { return "RefundGranted" }
func (RefundPostponed) EventType() string { return "RefundPostponed" }
func (RefundPaid) EventType() string      { return "RefundPaid" }
func (RefundAbandoned) EventType() string { return "RefundAbandoned" }

type Refund struct {
	Cents    int64
	Declined int
}

type refunds = automation.Queue[string, Refund]

var refundsToPay = dcb.NewFold(
	dcb.On(func(q *refunds, e dcb.Event[RefundGranted]) { q.Add(e.Data.Order, Refund{Cents: e.Data.Cents}) }),
	dcb.On(func(q *refunds, e dcb.Event[RefundPostponed]) {
		q.Update(e.Data.Order, func(r *Refund) { r.Declined++ })
		q.Defer(e.Data.Order, e.Data.Until)
	}),
	dcb.On(func(q *refunds, e dcb.Event[RefundPaid]) { q.Remove(e.Data.Order) }),
	dcb.On(func(q *refunds, e dcb.Event[RefundAbandoned]) { q.Remove(e.Data.Order) }),
)

var errDeclined = errors.New("declined")

func onRefundFailure(
	ctx context.Context, w *automation.Writer, item automation.Item[string, Refund], cause error,
) (automation.FailureAction, error) {
	if !errors.Is(cause, errDeclined) {
		return automation.RetryItem, nil // not this refund's fault, so the next would fail too
	}
	var event dcb.Payload = RefundPostponed{Order: item.ID, Until: w.Now().Add(10 * time.Millisecond)}
	if item.Value.Declined == 2 {
		event = RefundAbandoned{Order: item.ID, Reason: "declined three times"}
	}
	_, err := w.Raise(ctx, event, item.Key("refund-declined").WithInt(item.Value.Declined))
	return automation.ContinueAndRetryItemLater, err
}

func Example() {
	ctx := context.Background()
	calls := make(chan error)
	bank := func(_ context.Context, _ int64, _ string) error { return <-calls }

	pay := automation.New("PayRefund", automation.NewTodoList("RefundsToPay", refundsToPay),
		func(ctx context.Context, w *automation.Writer, item automation.Item[string, Refund]) error {
			key := item.Key("refund-paid")
			if err := bank(ctx, item.Value.Cents, key.String()); err != nil {
				return err
			}
			_, err := w.Raise(ctx, RefundPaid{Order: item.ID}, key)
			return err
		})
	pay.OnFailure = onRefundFailure
	pay.HandleTimeout = 30 * time.Second

	app, stop := apptest.Run(ctx, pay) // an app with a feature that calls b.Add(pay)
	defer stop()
	_, err := app.Execute(ctx, dcb.Raise(RefundGranted{Order: "O1", Cents: 500}))
	apptest.Check(err)
	calls <- errDeclined
	calls <- nil
	apptest.Check(app.Stop(ctx))
	for record, err := range dcb.ReadAll(ctx, app, dcb.ReadRequest{Query: dcb.All()}) {
		apptest.Check(err)
		fmt.Println(record.Type)
	}
	// Output:
	// RefundGranted
	// RefundPostponed
	// RefundPaid
}
