package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/duly-go/duly/dcb"
)

// The history comes in blocks, in each of which new accounts get their events in
// turn: an opening, three deposits and a withdrawal. An account's events thus lie
// on different pages, and a longer history begins with the shorter one.
const (
	eventsPerAccount = 5
	blockEvents      = 1_000
	blockAccounts    = blockEvents / eventsPerAccount
	// frozenAccounts, the first ones, end with a freeze instead: the rare type.
	frozenAccounts = 10

	depositCents, withdrawalCents = 2_500, -1_000
	// commandCents is what a timed command deposits.
	commandCents = 100
)

// accountID is as scattered as a random UUID.
func accountID(n int) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(n)))
	return hex.EncodeToString(sum[:16])
}

// historyPlace says which account an event belongs to, and how many it had before.
func historyPlace(event int) (account, earlier int) {
	return event/blockEvents*blockAccounts + event%blockAccounts, event % blockEvents / blockAccounts
}

func historyEvent(event int) dcb.Payload {
	n, earlier := historyPlace(event)
	account, balance := accountID(n), int64(earlier-1)*depositCents
	switch {
	case earlier == 0:
		return opening(account)
	case earlier < eventsPerAccount-1:
		return deposited{moved(account, depositCents, balance)}
	case n < frozenAccounts:
		return frozen{account, branch}
	default:
		return withdrawn{moved(account, withdrawalCents, balance)}
	}
}

// historyLedger is what a history of the given length folds to.
func historyLedger(events int) ledger {
	accounts := int64(events / eventsPerAccount)
	l := ledger{Opened: accounts, Deposits: 3 * accounts, Withdrawals: accounts - frozenAccounts, Frozen: frozenAccounts}
	l.Cents = l.Deposits*depositCents + l.Withdrawals*withdrawalCents
	return l
}

func dulyHistory(ctx context.Context, events int) fixture {
	return dulyFixture(ctx, "history", events, historyEvent)
}

func dulyFixture(ctx context.Context, name string, events int, event func(int) dcb.Payload) fixture {
	return fixture{fmt.Sprintf("duly-%s-%d", name, events), func(dir string) error {
		return withStore(ctx, dir, func(s *store) error { return s.fill(ctx, 0, events, event) })
	}}
}
