package policy_test

import (
	"context"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/readmodel"
)

type (
	VoucherID string

	OrderDelayed  struct{ Order string }
	VoucherIssued struct {
		Voucher VoucherID
		Order   string
	}
)

var Voucher = dcb.Entity[VoucherID]("voucher")

func (OrderDelayed) EventType() string  { return "OrderDelayed" }
func (VoucherIssued) EventType() string { return "VoucherIssued" }
func (e VoucherIssued) Tags() []dcb.Tag { return []dcb.Tag{Voucher.Tag(e.Voucher)} }

type IssueVoucher VoucherIssued

func (c IssueVoucher) Execute(ctx context.Context, d *dcb.Decision) error {
	_, issued, err := dcb.Last[VoucherIssued](ctx, d, Voucher.Tag(c.Voucher))
	if err == nil && !issued {
		d.Raise(VoucherIssued(c))
	}
	return err
}

var apologise = policy.New("ApologiseForDelay",
	policy.Config{Start: policy.FromNowOn, OnRejection: policy.Stall},
	policy.On(func(e dcb.Event[OrderDelayed]) dcb.Command {
		return IssueVoucher{Voucher: idempotency.DeriveID[VoucherID](e.ID, "apology"), Order: e.Data.Order}
	}),
)

func Example() {
	ctx := context.Background()
	latest := readmodel.NewPublishing("LatestVoucher", dcb.NewFold(
		dcb.On(func(order *string, e dcb.Event[VoucherIssued]) { *order = e.Data.Order }),
	))
	app, stop := apptest.Run(ctx, apologise, latest) // an app with a feature that adds both
	defer stop()

	result, err := app.Execute(ctx, dcb.Raise(OrderDelayed{Order: "O1"}))
	apptest.Check(err)
	order, err := latest.StateAt(ctx, result.Position+1) // the reaction is the next event
	apptest.Check(err)
	fmt.Println("voucher for", order)
	// Output: voucher for O1
}
