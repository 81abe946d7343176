package dulytest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/testing/dulytest"
)

// UntaggedFreeze is an AccountFrozen that lacks the tag of its account.
type UntaggedFreeze struct{ Account string }

func (UntaggedFreeze) EventType() string { return "AccountFrozen" }

func TestARaceFindsAMissingTag(t *testing.T) {
	mustFail(t, "ThenConflict", func(t testing.TB) {
		dulytest.Command(t).Meanwhile(UntaggedFreeze{"a1"}).When(IssueCard{"a1", "c1"}).
			ThenConflict()
	}, "did not notice", `AccountFrozen with the tags ["account:a1"]`, `AccountFrozen {"Account":"a1"}`, "missing tag")
	mustFail(t, "ThenConflict", func(t testing.TB) {
		dulytest.Command(t).Meanwhile(frozen1).When(dcb.Raise(issued1)).
			ThenConflict()
	}, "it loads nothing")
}

func TestARaceFindsABoundaryThatIsTooWide(t *testing.T) {
	dulytest.Command(t).Meanwhile(frozen2).When(IssueCard{"a1", "c1"}).ThenNoConflict().ThenEvents(issued1)

	untagged := dcb.CommandFunc(func(ctx context.Context, d *dcb.Decision) error {
		_, err := cards.Load(ctx, d)
		d.Raise(issued1)
		return err
	})
	mustFail(t, "ThenNoConflict", func(t testing.TB) {
		dulytest.Command(t).Meanwhile(frozen2).When(untagged).
			ThenNoConflict()
	}, "conflicted", "narrow its loads")
}

func TestRefusedEventsAreNotCounted(t *testing.T) {
	key := dcb.WithKey(idempotency.NewKey("request-1"))
	t.Run("a duplicate", func(t *testing.T) {
		dulytest.Command(t).
			When(IssueCard{"a1", "c1"}, key).ThenEvents(issued1).
			When(IssueCard{"a1", "c1"}, key).ThenNoEvents().
			ThenResult(func(result dcb.Result) {
				if first, err := dcb.Raised[CardIssued](result); err != nil || !result.Duplicate || first.Data != issued1 {
					t.Errorf("got %+v, %v, want the first result", result, err)
				}
			})
		mustFail(t, "ThenEvents", func(t testing.TB) {
			dulytest.Command(t).When(IssueCard{"a1", "c1"}, key).When(IssueCard{"a1", "c1"}, key).
				ThenEvents(issued1)
		}, "- CardIssued", "key was spent")
	})
	t.Run("a duplicate that reaches the store", func(t *testing.T) {
		dulytest.Automation(t, executeWith(raiseUnder(itemKey))).Given(t1).WhenBatchRuns().
			WhenItemsAreRedelivered().ThenItemsHandled(1).ThenNoEvents()
	})
	t.Run("a conflict", func(t *testing.T) {
		dulytest.Command(t).Given(issued1).
			Meanwhile(CardIssued{"a1", "c2"}).When(BlockCards{"a1"}, dcb.WithMaxAttempts(1)).ThenError(dcb.ErrConflict).ThenNoEvents().
			Meanwhile(blocked1).When(BlockCards{"a1"}).ThenConflict().ThenEvents(CardBlocked{"a1", "c2"})
	})
}

func TestARejectionIsMatchedByTextOrByError(t *testing.T) {
	dulytest.Command(t).Given(frozen1).When(IssueCard{"a1", "c1"}).ThenRejected("no new card").ThenError(errFrozen).ThenNoEvents()

	for says, assert := range map[string]func(*dulytest.CommandTest){
		"say so with ThenRejected":    func(c *dulytest.CommandTest) { c.ThenNoEvents() },
		"the command was rejected":    func(c *dulytest.CommandTest) { c.ThenResult(func(dcb.Result) {}) },
		"rejected: no new card":       func(c *dulytest.CommandTest) { c.Given(frozen2) },
		`a rejection that holds "no"`: func(c *dulytest.CommandTest) { c.ThenRejected("").When(BlockCards{"a1"}).ThenRejected("no") },
		`but the command was rejecte`: func(c *dulytest.CommandTest) { c.ThenRejected("closed") },
		`want the error "declined"`:   func(c *dulytest.CommandTest) { c.ThenError(errDeclined) },
		"put Meanwhile before":        func(c *dulytest.CommandTest) { c.ThenConflict() },
		"never came to write":         func(c *dulytest.CommandTest) { c.ThenRejected("").Meanwhile(frozen2).When(BlockCards{"a1"}) },
	} {
		mustFail(t, "{ c.", func(t testing.TB) {
			assert(dulytest.Command(t).Given(frozen1).When(IssueCard{"a1", "c1"}))
		}, says)
	}
}

func TestAnErrorThatNothingAsksAboutFailsTheTestAtItsEnd(t *testing.T) {
	r := record(func(t testing.TB) { dulytest.Command(t).Given(frozen1).When(IssueCard{"a1", "c1"}) })
	if !r.failed || !strings.Contains(r.String(), "no new card") {
		t.Errorf("got %q, want a failure with the rejection", r)
	}
}
