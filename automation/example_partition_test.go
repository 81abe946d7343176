package automation_test

import (
	"context"
	"fmt"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
)

// Two automations, which a cluster may place on different nodes, each take a share of the orders.
func ExamplePartition() {
	const shares = 2
	paid := make(chan string)
	var payers []duly.Component
	for share := range shares {
		list := automation.NewTodoList(fmt.Sprint("RefundsToPay", share), dcb.NewFold(
			dcb.On(func(q *refunds, e dcb.Event[RefundGranted]) {
				if automation.Partition(e.Data.Order, shares) == share {
					q.Add(e.Data.Order, Refund{Cents: e.Data.Cents})
				}
			}),
			dcb.On(func(q *refunds, e dcb.Event[RefundPaid]) { q.Remove(e.Data.Order) }),
		))
		pay := automation.New(fmt.Sprint("PayRefund", share), list,
			func(ctx context.Context, w *automation.Writer, item automation.Item[string, Refund]) error {
				paid <- fmt.Sprint(item.ID, " in share ", share)
				_, err := w.Raise(ctx, RefundPaid{Order: item.ID}, item.Key("refund-paid"))
				return err
			})
		pay.Spread = true
		payers = append(payers, pay)
	}

	ctx := context.Background()
	app, stop := apptest.Run(ctx, payers...)
	defer stop()
	for _, order := range []string{"O1", "O2"} {
		_, err := app.Execute(ctx, dcb.Raise(RefundGranted{Order: order, Cents: 500}))
		apptest.Check(err)
		fmt.Println(<-paid)
	}
	// Output:
	// O1 in share 1
	// O2 in share 0
}
