package main

import (
	"context"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/bank"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/examples/banking/gateway"
	"github.com/duly-go/duly/examples/banking/request"
	"github.com/duly-go/duly/ops"
)

// A tour drives a bank and prints what it really did. After an error every
// step does nothing, which keeps the story free of checks.
type tour struct {
	ctx context.Context
	// path is the bank's file.
	path    string
	gateway gateway.Simulator
	// failures carries the processors' failures from the bank's listener to the tour.
	failures chan ops.Failed

	// Only the tour's own goroutine uses the rest.
	bank *bank.Bank
	// sent holds every request so far, to be sent again.
	sent []request.Request
	// shown is the position of the last event that was printed.
	shown dcb.Position
	// err is the first error.
	err error
}

var describe = dcb.NewFold(
	phrase(func(e domain.AccountOpened) string { return string(e.Account) }),
	phrase(func(e domain.MoneyDeposited) string { return money(e.Cents) }),
	phrase(func(e domain.AccountFrozen) string { return e.Reason }),
	phrase(func(e domain.CardIssued) string { return string(e.Card) }),
	phrase(func(e domain.CardBlocked) string { return fmt.Sprintf("%s, %s", e.Card, e.Reason) }),
	phrase(func(e domain.TransferRequested) string { return fmt.Sprintf("%s, %s", e.Transfer, money(e.Cents)) }),
	phrase(func(e domain.TransferExecuted) string {
		return fmt.Sprintf("%s, reference %s", e.Transfer, e.Reference)
	}),
	phrase(func(e domain.TransferAttemptFailed) string { return fmt.Sprintf("%s, %s", e.Transfer, e.Reason) }),
	phrase(func(e domain.TransferAbandoned) string { return fmt.Sprintf("%s, %s", e.Transfer, e.Reason) }),
)

func phrase[E dcb.Payload](of func(E) string) dcb.Handler[string] {
	return dcb.On(func(text *string, e dcb.Event[E]) { *text = of(e.Data) })
}

func money(cents int64) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }

func (t *tour) say(text string) {
	if t.err == nil {
		fmt.Printf("\n%s\n", text)
	}
}

func (t *tour) submit(key string, command dcb.Command) {
	if t.err == nil {
		t.sent = append(t.sent, request.Request{Key: key, Command: command})
		_, t.err = t.bank.Submit(t.ctx, t.sent[len(t.sent)-1], "tour")
	}
}

func (t *tour) submitAllAgain() {
	duplicates := 0
	for _, r := range t.sent {
		var result dcb.Result
		result, t.err = t.bank.Submit(t.ctx, r, "tour")
		if t.err != nil {
			return
		}
		if result.Duplicate {
			duplicates++
		}
	}
	fmt.Printf("   -> %d of %d were known, and got their first answer\n", duplicates, len(t.sent))
}

func (t *tour) settle() {
	if t.err == nil {
		_, t.err = t.bank.Settle(t.ctx)
	}
	t.showEvents()
}

func (t *tour) showEvents() {
	if t.err != nil {
		return
	}
	unseen := dcb.ReadRequest{Query: dcb.Query{{Stream: dcb.DomainStream}}, After: t.shown}
	for event, err := range dcb.ReadAll(t.ctx, t.bank, unseen) {
		var text string
		if err == nil {
			err = describe.Apply(&text, event)
		}
		t.err = err
		if err != nil {
			return
		}
		fmt.Printf("   %2d %-22s %-38s by %s\n", event.Position, event.Type, text, dcb.Actor.ID(event))
		t.shown = event.Position
	}
}

func (t *tour) listen(event ops.Event) {
	if failed, ok := event.(ops.Failed); ok {
		select {
		case t.failures <- failed:
		default:
		}
	}
}

func (t *tour) watchFailures(count int) {
	t.showEvents()
	for ; count > 0 && t.err == nil; count-- {
		select {
		case failed := <-t.failures:
			fmt.Printf("   -> %v; next try in %s\n", failed.Err, failed.Delay)
		case <-t.ctx.Done():
			t.err = t.ctx.Err()
		}
	}
}

func (t *tour) showBooks() {
	if t.err != nil {
		return
	}
	ledger, err := t.bank.Balances.Latest(t.ctx)
	t.err = err
	if err != nil {
		return
	}
	letters, err := t.bank.DeadLetters.Latest(t.ctx)
	t.err = err
	if err != nil {
		return
	}
	account, _ := ledger.Get("A-1")
	fmt.Printf("   -> events: %d, payments: %d, dead letters: %d, balance: %s\n",
		t.shown, t.gateway.Payments(), len(letters), money(account.Cents))
}
