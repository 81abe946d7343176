package duly_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel"
)

type InvoiceCreated struct {
	Number int   `json:"number"`
	Cents  int64 `json:"cents"`
}

func (InvoiceCreated) EventType() string { return "InvoiceCreated" }

// CreateInvoice numbers invoices without gaps.
type CreateInvoice struct{ Cents int64 }

func (c CreateInvoice) Execute(ctx context.Context, d *dcb.Decision) error {
	if c.Cents <= 0 {
		return dcb.Reject("an invoice needs an amount")
	}
	last, _, err := dcb.Last[InvoiceCreated](ctx, d)
	if err != nil {
		return err
	}
	d.Raise(InvoiceCreated{Number: last.Data.Number + 1, Cents: c.Cents})
	return nil
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func temporaryBackend(ctx context.Context) (backend *sqlite.Backend, remove func()) {
	folder, err := os.MkdirTemp("", "example")
	check(err)
	backend, err = sqlite.Open(ctx, filepath.Join(folder, "example.db"))
	check(err)
	return backend, func() { check(errors.Join(backend.Close(), os.RemoveAll(folder))) }
}

func ExampleApp_Execute() {
	ctx := context.Background()
	backend, remove := temporaryBackend(ctx)
	defer remove()
	app, err := duly.Build(backend, duly.Config{Name: "billing"})
	check(err)

	for range 2 { // the client did not get the first answer
		result, err := app.Execute(ctx, CreateInvoice{Cents: 500},
			dcb.WithKey(idempotency.NewKey("invoice", "order-17")), dcb.WithActor("checkout"))
		check(err)
		invoice, err := dcb.Raised[InvoiceCreated](result)
		check(err)
		fmt.Println("invoice", invoice.Data.Number, "duplicate:", result.Duplicate)
	}
	_, err = app.Execute(ctx, CreateInvoice{})
	fmt.Println(errors.Is(err, dcb.ErrRejected), err)
	// Output:
	// invoice 1 duplicate: false
	// invoice 1 duplicate: true
	// true an invoice needs an amount
}

type Mailer interface {
	Send(ctx context.Context, to, text string) error
}

func ExamplePort() {
	ctx := context.Background()
	backend, remove := temporaryBackend(ctx)
	defer remove()

	reminders := func(b *duly.Builder) {
		_ = duly.Port[Mailer](b) // a real feature hands it to its automation
	}
	_, err := duly.Build(backend, duly.Config{Name: "billing", Features: []duly.Feature{reminders}})
	fmt.Println(err)
	// Output:
	// duly: cannot build "billing":
	// port duly_test.Mailer has no adapter: add duly.Bind[duly_test.Mailer](adapter) to Config.Adapters
}

func ExampleApp_Instruct() {
	ctx := context.Background()
	backend, remove := temporaryBackend(ctx)
	defer remove()
	revenue := readmodel.NewPublishing("Revenue", dcb.NewFold(
		dcb.On(func(cents *int64, e dcb.Event[InvoiceCreated]) { *cents += e.Data.Cents }),
	))
	app, err := duly.Build(backend, duly.Config{Name: "billing", Features: []duly.Feature{func(b *duly.Builder) { b.Add(revenue) }}})
	check(err)

	err = app.Instruct(ctx, ops.Instruction{Action: ops.Stop, Processor: "Revenue", By: "on-call", Reason: "wrong totals"})
	check(err)
	statuses, err := app.Statuses(ctx)
	check(err)
	for _, status := range statuses {
		fmt.Println(status.Name, status.State, status.StoppedBy.By, status.StoppedBy.Reason)
	}
	// Output: Revenue stopped on-call wrong totals
}
