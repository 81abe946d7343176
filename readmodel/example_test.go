package readmodel_test

import (
	"context"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/readmodel"
)

type Deposited struct {
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}

func (Deposited) EventType() string { return "Deposited" }

type Balances struct {
	ByAccount readmodel.Map[string, int64]
	Total     int64
}

func (b Balances) Clone() Balances {
	b.ByAccount = b.ByAccount.Clone() // O(1)
	return b
}

func ExamplePublishing() {
	ctx := context.Background()
	balances := readmodel.NewPublishing("Balances", dcb.NewFold(
		dcb.On(func(b *Balances, e dcb.Event[Deposited]) {
			b.ByAccount.Update(e.Data.Account, func(cents *int64) { *cents += e.Data.Cents })
			b.Total += e.Data.Cents
		}),
	))
	app, stop := apptest.Run(ctx, balances) // an app with a feature that calls b.Add(balances)
	defer stop()

	result, err := app.Execute(ctx, dcb.Raise(Deposited{Account: "A1", Cents: 500}))
	apptest.Check(err)
	state, err := balances.StateAt(ctx, result.Position) // read your own write
	apptest.Check(err)
	fmt.Println(state.ByAccount.Get("A1"))
	// Output: 500 true
}

func ExampleMap() {
	var published readmodel.Map[string, int64]
	published.Set("B2", 200)
	published.Set("A1", 100)

	draft := published.Clone() // O(1)
	draft.Delete("A1")

	for account, cents := range published.All() {
		fmt.Println(account, cents)
	}
	fmt.Println(draft.Len())
	// Output:
	// A1 100
	// B2 200
	// 1
}
