package automation_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
)

type (
	Payout     struct{ ID, Seller string }
	PayoutPaid struct{ ID string }
)

func (Payout) EventType() string     { return "Payout" }
func (PayoutPaid) EventType() string { return "PayoutPaid" }

type payouts = automation.Queue[string, Payout]

var payoutsToPay = dcb.NewFold(
	dcb.On(func(q *payouts, e dcb.Event[Payout]) { q.Add(e.Data.ID, e.Data) }),
	dcb.On(func(q *payouts, e dcb.Event[PayoutPaid]) { q.Remove(e.Data.ID) }),
)

// A busyError is a bank's answer that it takes no calls for a while.
type busyError struct{ Wait time.Duration }

func (*busyError) Error() string { return "too many requests" }

// One seller's payouts keep their order, although the bank turns the first away.
func ExampleRetryAfter() {
	paid := make(chan string)
	var wasBusy atomic.Bool
	bank := func(_ context.Context, payout Payout, _ string) error {
		if !wasBusy.Swap(true) {
			return &busyError{Wait: 10 * time.Millisecond}
		}
		paid <- payout.ID
		return nil
	}

	pay := automation.New("PayOut", automation.NewTodoList("PayoutsToPay", payoutsToPay),
		func(ctx context.Context, w *automation.Writer, item automation.Item[string, Payout]) error {
			key := item.Key("payout-paid")
			err := bank(ctx, item.Value, key.String())
			if busy, ok := errors.AsType[*busyError](err); ok {
				return automation.RetryAfter(busy.Wait, err)
			}
			if err != nil {
				return err
			}
			_, err = w.Raise(ctx, PayoutPaid{ID: item.ID}, key)
			return err
		})
	pay.Workers = 200
	pay.Lane = func(item automation.Item[string, Payout]) string { return item.Value.Seller }
	pay.Rate = automation.Rate{Calls: 50, Per: time.Second}

	ctx := context.Background()
	app, stop := apptest.Run(ctx, pay)
	defer stop()
	for _, id := range []string{"P1", "P2"} {
		_, err := app.Execute(ctx, dcb.Raise(Payout{ID: id, Seller: "S1"}))
		apptest.Check(err)
	}
	fmt.Println(<-paid, <-paid)
	// Output: P1 P2
}
