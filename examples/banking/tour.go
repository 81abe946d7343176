package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/examples/banking/accounts"
	"github.com/duly-go/duly/examples/banking/bank"
	"github.com/duly-go/duly/examples/banking/cards"
	"github.com/duly-go/duly/examples/banking/gateway"
	"github.com/duly-go/duly/examples/banking/transfers"
	"github.com/duly-go/duly/ops"
)

type tourCommand struct{}

func (tourCommand) Run(ctx context.Context) error {
	folder, err := os.MkdirTemp("", "duly-banking-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	t := &tour{ctx: ctx, path: filepath.Join(folder, "bank.db"), failures: make(chan ops.Failed, 16)}
	fmt.Println("A bank on one SQLite file. Each numbered row is an event as it was stored, and who raised it.")
	if err := t.open(t.firstDay); err != nil {
		return err
	}
	return t.open(t.afterRestart)
}

func (t *tour) firstDay() {
	t.say("1. A customer opens an account, pays in 100.00 and gets two cards.")
	t.submit("open", accounts.OpenAccount{Account: "A-1"})
	t.submit("deposit", accounts.Deposit{Account: "A-1", Cents: 100_00})
	t.submit("debit-card", cards.IssueCard{Account: "A-1", Card: "debit"})
	t.submit("credit-card", cards.IssueCard{Account: "A-1", Card: "credit"})
	t.settle()

	t.say("2. The customer asks for a transfer. That puts it on a to-do list, and an automation takes it to the gateway.")
	t.submit("rent", transfers.RequestTransfer{Account: "A-1", Transfer: "rent", To: "landlord", Cents: 40_00})
	t.settle()

	t.say("3. The gateway declines the next one for now. The delay is an event too, so it would survive a crash.")
	t.submit("books", transfers.RequestTransfer{Account: "A-1", Transfer: "books", To: gateway.DeclinedOnce, Cents: 15_00})
	t.settle()

	t.say("4. It rejects the third for good. That one becomes a dead letter, and the account has its money back.")
	t.submit("typo", transfers.RequestTransfer{Account: "A-1", Transfer: "typo", To: gateway.Rejected, Cents: 25_00})
	t.settle()

	t.say("5. The gateway goes down. That is no fact about the transfer: nothing is stored, and the automation backs off.")
	t.gateway.SetDown(true)
	t.submit("power", transfers.RequestTransfer{Account: "A-1", Transfer: "power", To: "utility", Cents: 5_00})
	t.watchFailures(2)
	t.gateway.SetDown(false)
	t.settle()

	t.say("6. The account is frozen. A policy reacts to that event, and blocks its cards.")
	t.submit("freeze", accounts.FreezeAccount{Account: "A-1", Reason: "stolen wallet"})
	t.settle()
	t.showBooks()
}

func (t *tour) afterRestart() {
	t.say("7. The bank restarts, and every request above is sent again under its key.")
	t.submitAllAgain()
	t.settle()
	t.showBooks()
	t.say("Nothing was lost, and nothing happened twice. The code is in examples/banking: start with accounts/.")
}

// open runs one life of the bank on the tour's file.
func (t *tour) open(story func()) error {
	backend, err := sqlite.Open(t.ctx, t.path)
	if err != nil {
		return err
	}
	defer backend.Close()
	config := bank.Config{Gateway: &t.gateway, RetryDelay: 300 * time.Millisecond, App: duly.Config{
		Logger: slog.New(slog.DiscardHandler), Listeners: []ops.Listener{t.listen},
	}}
	return withBank(t.ctx, backend, config, func(b *bank.Bank) error {
		t.bank = b
		story()
		return t.err
	})
}
