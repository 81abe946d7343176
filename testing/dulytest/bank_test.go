package dulytest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/testing/dulytest"
)

// A small bank, which the tests of this package test.

const account = dcb.Entity[string]("account")

type (
	CardIssued        struct{ Account, Card string }
	CardBlocked       struct{ Account, Card string }
	AccountFrozen     struct{ Account string }
	TransferRequested struct {
		Transfer string
		Cents    int
	}
	TransferExecuted struct{ Transfer, Reference string }
	TransferDeclined struct {
		Transfer string
		Attempt  int
		RetryAt  time.Time
	}
)

func (CardIssued) EventType() string        { return "CardIssued" }
func (CardBlocked) EventType() string       { return "CardBlocked" }
func (AccountFrozen) EventType() string     { return "AccountFrozen" }
func (TransferRequested) EventType() string { return "TransferRequested" }
func (TransferExecuted) EventType() string  { return "TransferExecuted" }
func (TransferDeclined) EventType() string  { return "TransferDeclined" }

func (e CardIssued) Tags() []dcb.Tag    { return []dcb.Tag{account.Tag(e.Account)} }
func (e CardBlocked) Tags() []dcb.Tag   { return []dcb.Tag{account.Tag(e.Account)} }
func (e AccountFrozen) Tags() []dcb.Tag { return []dcb.Tag{account.Tag(e.Account)} }

type Cards struct {
	Usable []string
	Frozen bool
}

func (c Cards) Clone() Cards { return Cards{slices.Clone(c.Usable), c.Frozen} }

var cards = dcb.NewFold(
	dcb.On(func(c *Cards, e dcb.Event[CardIssued]) { c.Usable = append(c.Usable, e.Data.Card) }),
	dcb.On(func(c *Cards, e dcb.Event[CardBlocked]) {
		c.Usable = slices.DeleteFunc(c.Usable, func(card string) bool { return card == e.Data.Card })
	}),
	dcb.On(func(c *Cards, _ dcb.Event[AccountFrozen]) { c.Frozen = true }),
)

var errFrozen = errors.New("the account is frozen")

type IssueCard struct{ Account, Card string }

func (c IssueCard) Execute(ctx context.Context, d *dcb.Decision) error {
	state, err := cards.Load(ctx, d, account.Tag(c.Account))
	if state.Frozen {
		return dcb.Reject("no new card: %w", errFrozen)
	}
	d.Raise(CardIssued(c))
	return err
}

type BlockCards struct{ Account string }

func (c BlockCards) Execute(ctx context.Context, d *dcb.Decision) error {
	state, err := cards.Load(ctx, d, account.Tag(c.Account))
	for _, card := range state.Usable {
		d.Raise(CardBlocked{c.Account, card})
	}
	return err
}

func whenFrozen(onRejection policy.OnRejection, react func(account string) dcb.Command) *policy.Policy {
	return policy.New("BlockCards", policy.Config{Start: policy.FromNowOn, OnRejection: onRejection},
		policy.On(func(e dcb.Event[AccountFrozen]) dcb.Command { return react(e.Data.Account) }))
}

var blockCards = whenFrozen(policy.Stall, func(account string) dcb.Command { return BlockCards{account} })

type (
	Transfer struct{ Cents, Attempts int }
	queue    = automation.Queue[string, Transfer]
	item     = automation.Item[string, Transfer]
	handler  = func(context.Context, *automation.Writer, item) error
)

var (
	onRequested = dcb.On(func(q *queue, e dcb.Event[TransferRequested]) {
		q.Add(e.Data.Transfer, Transfer{Cents: e.Data.Cents})
	})
	transfers = dcb.NewFold(onRequested,
		dcb.On(func(q *queue, e dcb.Event[TransferDeclined]) {
			q.Update(e.Data.Transfer, func(t *Transfer) { t.Attempts = e.Data.Attempt })
			q.Defer(e.Data.Transfer, e.Data.RetryAt)
		}),
		dcb.On(func(q *queue, e dcb.Event[TransferExecuted]) { q.Remove(e.Data.Transfer) }),
	)
)

var (
	errDeclined = errors.New("declined")
	errDown     = errors.New("the gateway is down")
)

type fakeGateway struct {
	err  error
	paid []string
}

func (g *fakeGateway) Pay(ctx context.Context, key string) (reference string, err error) {
	dulytest.OutsideCall(ctx, "pay", key)
	if g.err != nil {
		return "", g.err
	}
	if !slices.Contains(g.paid, key) {
		g.paid = append(g.paid, key)
	}
	return fmt.Sprintf("GW-%d", slices.Index(g.paid, key)+1), nil
}

func executeWith(handle handler) *automation.Automation[string, Transfer] {
	return automation.New("ExecuteTransfer", automation.NewTodoList("Transfers", transfers), handle)
}

func executeTransfer(gateway *fakeGateway) *automation.Automation[string, Transfer] {
	execute := executeWith(func(ctx context.Context, w *automation.Writer, item item) error {
		key := item.Key("executed").WithInt(item.Value.Attempts)
		reference, err := gateway.Pay(ctx, key.String())
		if err == nil {
			_, err = w.Raise(ctx, TransferExecuted{item.ID, reference}, key)
		}
		return err
	})
	execute.OnFailure = func(ctx context.Context, w *automation.Writer, item item, cause error) (automation.FailureAction, error) {
		switch attempt := item.Value.Attempts + 1; {
		case errors.Is(cause, errDeclined):
			_, err := w.Raise(ctx, TransferDeclined{item.ID, attempt, w.Now().Add(time.Hour)}, item.Key("declined").WithInt(attempt))
			return automation.ContinueAndRetryItemLater, err
		case errors.Is(cause, errDown):
			return automation.RetryItem, nil
		}
		return automation.StopAutomation, nil
	}
	return execute
}

func configOf(components ...duly.Component) duly.Config {
	return duly.Config{Features: []duly.Feature{func(b *duly.Builder) { b.Add(components...) }}}
}

func bank(gateway *fakeGateway) duly.Config { return configOf(executeTransfer(gateway), blockCards) }
