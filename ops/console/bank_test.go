package console_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/readmodel"
)

const account dcb.Entity[string] = "account"

type accountFrozen struct {
	Account string `json:"account"`
	Reason  string `json:"reason"`
}

type cardsBlocked struct {
	Account string `json:"account"`
}

type transfer struct {
	Transfer string    `json:"transfer"`
	Account  string    `json:"account"`
	Cents    int64     `json:"cents"`
	On       time.Time `json:"on,omitzero"`
}

type (
	transferRequested transfer
	transferExecuted  transfer
)

func (accountFrozen) EventType() string     { return "AccountFrozen" }
func (cardsBlocked) EventType() string      { return "CardsBlocked" }
func (transferRequested) EventType() string { return "TransferRequested" }
func (transferExecuted) EventType() string  { return "TransferExecuted" }

func (e accountFrozen) Tags() []dcb.Tag     { return []dcb.Tag{account.Tag(e.Account)} }
func (e cardsBlocked) Tags() []dcb.Tag      { return []dcb.Tag{account.Tag(e.Account)} }
func (e transferRequested) Tags() []dcb.Tag { return []dcb.Tag{account.Tag(e.Account)} }
func (e transferExecuted) Tags() []dcb.Tag  { return []dcb.Tag{account.Tag(e.Account)} }

// A bank has a processor of each kind, and ways to get each into trouble.
type bank struct {
	*duly.App
	t testing.TB
	// behind sets the clock back, so that events have an age.
	behind   atomic.Int64
	mailDown atomic.Bool
}

// unknownAccount starts the id of an account whose freezing stalls the policy.
const unknownAccount = "legacy-"

func startBank(t testing.TB, backend duly.Backend) *bank {
	b := &bank{t: t}
	var err error
	b.App, err = duly.Build(backend, duly.Config{
		Name: "banking", Environment: "production", Instance: "bank-1", Logger: slog.New(slog.DiscardHandler),
		Clock:    func() time.Time { return time.Now().Add(-time.Duration(b.behind.Load())) },
		Features: []duly.Feature{func(builder *duly.Builder) { builder.Add(blockCards(), executeTransfer(), b.receipts(), balances()) }},
	})
	apptest.Must(t, err)
	t.Cleanup(func() { apptest.Must(t, b.Stop(context.Background())) })
	apptest.Must(t, b.Start(t.Context()))
	return b
}

func blockCards() duly.Component {
	return policy.New("BlockCardsOfAccount", policy.Config{Start: policy.FromNowOn, OnRejection: policy.Stall},
		policy.On(func(e dcb.Event[accountFrozen]) dcb.Command {
			if id := e.Data.Account; strings.HasPrefix(id, unknownAccount) {
				return dcb.CommandFunc(func(context.Context, *dcb.Decision) error {
					return dcb.Reject("account %s has no card register", id)
				})
			}
			return dcb.Raise(cardsBlocked{Account: e.Data.Account})
		}))
}

func executeTransfer() duly.Component {
	type queue = automation.Queue[string, transfer]
	list := automation.NewTodoList("TransfersToExecute", dcb.NewFold(
		dcb.On(func(q *queue, e dcb.Event[transferRequested]) { q.AddAt(e.Data.Transfer, transfer(e.Data), e.Data.On) }),
		dcb.On(func(q *queue, e dcb.Event[transferExecuted]) { q.Remove(e.Data.Transfer) }),
	))
	type transferItem = automation.Item[string, transfer]
	return automation.New("ExecuteTransfer", list, func(ctx context.Context, w *automation.Writer, item transferItem) error {
		_, err := w.Raise(ctx, transferExecuted(item.Value), item.Key("executed"))
		return err
	})
}

func (b *bank) receipts() duly.Component {
	return managed.New("SendReceipt", managed.Translation[transfer, bool]{
		System: "mail", MaxAttempts: 3, OnExhausted: managed.Silent[transfer],
		Backoff: func(int, error) time.Duration { return time.Millisecond },
		Collect: dcb.NewFold(dcb.On(func(c *managed.Collector[transfer], e dcb.Event[transferExecuted]) {
			c.Add(e.Data.Transfer, transfer(e.Data))
		})),
		Translate: func(context.Context, managed.Item[transfer]) (bool, error) {
			if b.mailDown.Load() {
				return false, errors.New("smtp: 451 4.3.0 temporary failure in the mail queue")
			}
			return true, nil
		},
	})
}

func balances() duly.Component {
	total := dcb.NewFold(dcb.On(func(sum *int64, e dcb.Event[transferExecuted]) { *sum += e.Data.Cents }))
	return readmodel.NewPublishing("Balances", total)
}

func (b *bank) raise(event dcb.Payload, options ...dcb.Option) dcb.Record {
	b.t.Helper()
	result, err := b.Execute(b.t.Context(), dcb.Raise(event), append(options, dcb.WithActor("teller-7"), dcb.WithChannel("http"))...)
	apptest.Must(b.t, err)
	return result.Events[0]
}

func (b *bank) awaitReceipts(status string, count int) {
	b.t.Helper()
	eventually(b.t, status+" receipts", func() bool {
		page, err := b.Items(b.t.Context(), ops.ItemsRequest{Processor: "SendReceipt", Status: status})
		return err == nil && len(page.Items) == count
	})
}
