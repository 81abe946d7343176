package idempotency_test

import (
	"fmt"

	"github.com/duly-go/duly/idempotency"
)

func ExampleNewKey() {
	fmt.Println(idempotency.NewKey("invoice", "2030/17").WithInt(2))
	fmt.Println(idempotency.NewKey("welcome-mail").At("01ARZ3NDEKTSV4RRFFQ69G5FAV"))
	fmt.Println(idempotency.NewKey("invoice", "").Err())
	// Output:
	// invoice:2030%2F17:2
	// welcome-mail@01ARZ3NDEKTSV4RRFFQ69G5FAV
	// idempotency key "invoice:" has an empty part: check that the id it is made from is set
}

func ExampleNewFingerprint() {
	first := idempotency.NewFingerprint([]byte(`{"cents":500}`))
	other := idempotency.NewFingerprint([]byte(`{"cents":900}`))
	fmt.Println(first)
	fmt.Println(first.Contradicts(other), first.Contradicts(first), first.Contradicts(""))
	// Output:
	// bb185f9448bf07202ca794fb2d89004a
	// true false false
}

func ExampleDeriveID() {
	type CardID string
	fmt.Println(idempotency.DeriveID[CardID]("01ARZ3NDEKTSV4RRFFQ69G5FAV", "card"))
	// Output: 01ARZ3NDEKPYHTQ3QHXA9GDY7E
}
