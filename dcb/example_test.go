package dcb_test

import (
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb"
)

func ExampleNewFold() {
	balance := dcb.NewFold(dcb.On(func(cents *int, e dcb.Event[Deposited]) { *cents += e.Data.Cents }))

	query, _ := balance.Query(Account.Tag("a1"))
	fmt.Println(query[0].Types, query[0].Tags)

	cents := 100
	record, _ := dcb.Encode(Deposited{Account: "a1", Cents: 500})
	err := balance.Apply(&cents, record)
	fmt.Println(cents, err)
	// Output:
	// [Deposited] [account:a1]
	// 600 <nil>
}

func ExampleEntity() {
	record, _ := dcb.Encode(Closed{Balance: 500}, Account.Tag("a1"))
	fmt.Println(record.Stream, record.Tags, Account.ID(record))
	// Output: periods [account:a1] a1
}

func ExampleDecode() {
	stored, _ := dcb.Encode(Deposited{Account: "a1", Cents: 500}) // version 1
	event, err := dcb.Decode[MoneyReceived](stored)               // version 3 of the same stored type
	fmt.Println(event.Data.Amount, event.Data.Currency, err)
	// Output: 500 EUR <nil>
}

func ExampleRaised() {
	record, _ := dcb.Encode(Closed{Balance: 500})
	result := dcb.Result{Events: []dcb.Record{record}} // as an app's Execute returns it

	closed, _ := dcb.Raised[Closed](result)
	fmt.Println(closed.Data.Balance)
	_, err := dcb.Raised[Deposited](result)
	fmt.Println(err)
	// Output:
	// 500
	// the result has no event of type "Deposited"
}

func ExampleReject() {
	errFrozen := errors.New("frozen")
	err := dcb.Reject("account %s is %w", "a1", errFrozen)
	fmt.Println(err, errors.Is(err, dcb.ErrRejected), errors.Is(err, errFrozen))
	// Output: account a1 is frozen true true
}
