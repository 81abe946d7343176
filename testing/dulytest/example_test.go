package dulytest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/testing/dulytest"
)

// These tests fail on purpose. record stands in for go test, to show what they report.

func Example() {
	fmt.Println(record(func(t testing.TB) {
		dulytest.Policy(t, blockCards).
			Given(CardIssued{"a1", "c1"}, CardIssued{"a1", "c2"}, AccountFrozen{"a1"}).
			WhenReacting().ThenEvents(CardBlocked{"a1", "c1"}, CardBlocked{"a1", "c3"})
	}))
	// Output:
	// the stored events differ (-want +got):
	//   CardBlocked {"Account":"a1","Card":"c1"} tags ["account:a1"]
	// - CardBlocked {"Account":"a1","Card":"c3"} tags ["account:a1"]
	// + CardBlocked {"Account":"a1","Card":"c2"} tags ["account:a1"]
}

func ExampleCommandTest_Meanwhile() {
	fmt.Println(record(func(t testing.TB) {
		dulytest.Command(t).
			Meanwhile(UntaggedFreeze{Account: "a1"}).
			When(IssueCard{Account: "a1", Card: "c1"}).ThenConflict()
	}))
	// Output:
	// the command did not notice what happened meanwhile, and stored a decision made without it
	// its boundary:
	//   CardIssued or CardBlocked or AccountFrozen with the tags ["account:a1"]
	// stored meanwhile:
	//   AccountFrozen {"Account":"a1"}
	// load the other event's type under a tag that it has, or give that event the missing tag
}

func ExampleCheckCrashes() {
	// The first event takes the item off the list, so a crash after it loses the second.
	handle := func(ctx context.Context, w *automation.Writer, item item) error {
		if _, err := w.Raise(ctx, TransferExecuted{item.ID, "GW-1"}, item.Key("executed")); err != nil {
			return err
		}
		_, err := w.Raise(ctx, CardIssued{"a1", "c1"}, item.Key("card"))
		return err
	}
	fmt.Println(record(func(t testing.TB) {
		dulytest.CheckCrashes(t, func(t testing.TB) {
			dulytest.Automation(t, executeWith(handle)).Given(TransferRequested{"t1", 100}).WhenSettled()
		})
	}))
	// Output:
	// crash 2 of 6, after ExecuteTransfer stores TransferExecuted:
	// the outcome differs (-undisturbed +after the crash):
	// - CardIssued {"Account":"a1","Card":"c1"} tags ["account:a1"]
	//   TransferExecuted {"Reference":"GW-1","Transfer":"t1"}
	//   TransferRequested {"Cents":100,"Transfer":"t1"}
	// an effect was lost or repeated, or depends on memory; if a field is just generated anew, leave it out with Ignoring
}
