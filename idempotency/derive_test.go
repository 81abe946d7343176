package idempotency_test

import (
	"testing"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/idempotency"
)

func TestDerivedIDsAreDistinctULIDs(t *testing.T) {
	const event = "01ARZ3NDEKTSV4RRFFQ69G5FAV"
	seen := map[string]bool{}
	for _, from := range [][2]string{{event, "card"}, {event, "mail"}, {event[:25] + "W", "card"}, {"ab", "c"}, {"a", "bc"}} {
		id := idempotency.DeriveID[string](from[0], from[1])
		if _, err := ulid.ParseStrict(id); err != nil || seen[id] || id != idempotency.DeriveID[string](from[0], from[1]) {
			t.Errorf("%q gives %s (error %v, seen before: %t)", from, id, err, seen[id])
		}
		seen[id] = true
	}
}
