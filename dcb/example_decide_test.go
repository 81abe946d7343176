package dcb_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
)

type ClosePeriod struct{ Account AccountID }

func (c ClosePeriod) Execute(ctx context.Context, d *dcb.Decision) error {
	tag := Account.Tag(c.Account)
	previous, _, err := dcb.Last[Closed](ctx, d, tag)
	if err != nil {
		return err
	}
	cents, err := balance.Resume(ctx, d, previous.Data.Balance, previous.Position, tag)
	if err != nil {
		return err
	}
	d.Raise(Closed{Balance: cents}, tag)
	return nil
}

// What a command loaded is its boundary. An app's Execute takes these steps,
// and decides again after the conflict.
func ExampleDecide() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "bank")
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(ctx, filepath.Join(dir, "bank.db"))
	if err != nil {
		panic(err)
	}
	defer store.Close()
	decide := func(command dcb.Command) dcb.AppendRequest {
		head, _ := store.Head(ctx)
		request, _ := dcb.Decide(ctx, command, store, head, time.Now())
		return request
	}

	stale := decide(ClosePeriod{Account: "a1"})
	_, _ = store.Append(ctx, decide(dcb.Raise(Deposited{Account: "a1", Cents: 500})))
	_, err = store.Append(ctx, stale)
	fmt.Println("conflict:", errors.Is(err, dcb.ErrConflict))

	results, _ := store.Append(ctx, decide(ClosePeriod{Account: "a1"}))
	fmt.Println(string(results[0].Events[0].Data))
	// Output:
	// conflict: true
	// {"Balance":500}
}
