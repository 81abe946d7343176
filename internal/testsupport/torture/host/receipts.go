//go:build linux

package main

import (
	"context"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/policy"
)

type (
	receiptIssued struct {
		Deposit dcb.EventID `json:"deposit"`
	}
	receiptFiled receiptIssued
	receipts     = automation.Queue[dcb.EventID, struct{}]
)

func (receiptIssued) EventType() string { return "ReceiptIssued" }
func (receiptFiled) EventType() string  { return "ReceiptFiled" }

// configureReceipts adds what the examples lack: a policy whose command would
// show a repeat, and an automation that does not wait for its writes.
func configureReceipts(b *duly.Builder) {
	issue := policy.New("IssueReceipt", policy.Config{Start: policy.FromNowOn, OnRejection: policy.Stall},
		policy.On(func(e dcb.Event[domain.MoneyDeposited]) dcb.Command { return dcb.Raise(receiptIssued{Deposit: e.ID}) }))
	unfiled := automation.NewTodoList("UnfiledReceipts", dcb.NewFold(
		dcb.On(func(q *receipts, e dcb.Event[receiptIssued]) { q.Add(e.Data.Deposit, struct{}{}) }),
		dcb.On(func(q *receipts, e dcb.Event[receiptFiled]) { q.Remove(e.Data.Deposit) }),
	))
	b.Add(issue, automation.New("FileReceipt", unfiled,
		func(ctx context.Context, w *automation.Writer, item automation.Item[dcb.EventID, struct{}]) error {
			return w.RaiseAsync(ctx, receiptFiled{Deposit: item.ID}, item.Key("filed"))
		}))
}
