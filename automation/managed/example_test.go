package managed_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/readmodel"
)

type (
	PaymentRequested struct {
		Order string `json:"order"`
		Cents int64  `json:"cents"`
	}
	OrderPaid struct {
		Order   string `json:"order"`
		Receipt string `json:"receipt"`
	}
	OrderShipped struct {
		Order string `json:"order"`
	}
)

func (PaymentRequested) EventType() string { return "PaymentRequested" }
func (OrderPaid) EventType() string        { return "OrderPaid" }
func (OrderShipped) EventType() string     { return "OrderShipped" }

// flakyGateway is down for its first call.
type flakyGateway struct{ calls int }

func (g *flakyGateway) Charge(_ context.Context, cents int64, _ string) (receipt string, err error) {
	if g.calls++; g.calls == 1 {
		return "", errors.New("connection refused")
	}
	return fmt.Sprintf("R-%d", cents), nil
}

func ExampleTranslation() {
	gateway := &flakyGateway{}
	payments := managed.New("TakePayment", managed.Translation[int64, string]{
		System: "PaymentGateway",
		Collect: dcb.NewFold(dcb.On(func(c *managed.Collector[int64], e dcb.Event[PaymentRequested]) {
			c.Add(e.Data.Order, e.Data.Cents)
		})),
		Translate: func(ctx context.Context, item managed.Item[int64]) (receipt string, err error) {
			return gateway.Charge(ctx, item.Value, item.Key.String())
		},
		OnAnswer: func(item managed.Item[int64], receipt string) dcb.Command {
			return dcb.Raise(OrderPaid{Order: item.ID, Receipt: receipt})
		},
		OnExhausted: managed.Silent[int64],
		MaxAttempts: 3,
		Backoff:     automation.Backoff(10*time.Millisecond, time.Second),
	})

	paid := runUntil[OrderPaid](payments, PaymentRequested{Order: "o-1", Cents: 4200}, func(ctx context.Context) {
		row, _, err := payments.Row(ctx, "o-1")
		check(err)
		fmt.Printf("%s, after %q\n", row, row.LastError)
	})
	fmt.Printf("%+v\n", paid)
	// Output:
	// completed, attempt 2 of 3, after "connection refused"
	// {Order:o-1 Receipt:R-4200}
}

func ExampleAutomation() {
	shipments := managed.New("ShipPaidOrders", managed.Automation[string]{
		Collect: dcb.NewFold(dcb.On(func(c *managed.Collector[string], e dcb.Event[OrderPaid]) {
			c.Add(e.Data.Order, e.Data.Receipt)
		})),
		Resolve: dcb.NewFold(dcb.On(func(r *managed.Resolver, e dcb.Event[OrderShipped]) {
			r.Complete(e.Data.Order)
		})),
		Process: func(_ context.Context, item managed.Item[string]) (dcb.Command, error) {
			return dcb.Raise(OrderShipped{Order: item.ID}), nil
		},
	})

	runUntil[OrderShipped](shipments, OrderPaid{Order: "o-1", Receipt: "R-4200"}, func(ctx context.Context) {
		page, err := shipments.Rows(ctx, managed.RowsRequest{Status: managed.Completed})
		check(err)
		for _, row := range page.Rows {
			fmt.Println(row.ID, row.Value, row)
		}
	})
	// Output:
	// o-1 R-4200 completed, attempt 1 of 10
}

// runUntil starts an app with a list, raises an event, and calls then once an E is stored.
func runUntil[E dcb.Payload](list duly.Component, event dcb.Payload, then func(context.Context)) E {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "duly")
	check(err)
	defer os.RemoveAll(folder)
	backend, err := sqlite.Open(ctx, filepath.Join(folder, "shop.db"))
	check(err)
	defer backend.Close()

	stored := make(chan E, 1)
	watch := readmodel.NewPublishing("Watch", dcb.NewFold(dcb.On(func(_ *struct{}, e dcb.Event[E]) { stored <- e.Data })))
	app, err := duly.Build(backend, duly.Config{
		Name: "shop", Logger: slog.New(slog.DiscardHandler),
		Features: []duly.Feature{func(b *duly.Builder) { b.Add(list, watch) }},
	})
	check(err)
	check(app.Start(ctx))
	defer func() { check(app.Stop(ctx)) }()
	_, err = app.Execute(ctx, dcb.Raise(event))
	check(err)
	result := <-stored
	then(ctx)
	return result
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
