package dulytest_test

import (
	"context"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/testing/dulytest"
)

var (
	issued1, issued2 = CardIssued{"a1", "c1"}, CardIssued{"a2", "c2"}
	frozen1, frozen2 = AccountFrozen{"a1"}, AccountFrozen{"a2"}
	blocked1         = CardBlocked{"a1", "c1"}
	blocked2         = CardBlocked{"a2", "c2"}
)

// rejectingA1 has its command rejected for one account.
func rejectingA1(onRejection policy.OnRejection) *policy.Policy {
	return whenFrozen(onRejection, func(account string) dcb.Command {
		if account == "a1" {
			return IssueCard{account, "c9"}
		}
		return BlockCards{account}
	})
}

type BlockEveryCard struct{ Account string }

// Execute forgets to load the cards that are blocked already.
func (c BlockEveryCard) Execute(ctx context.Context, d *dcb.Decision) error {
	issued, found, err := dcb.Last[CardIssued](ctx, d, account.Tag(c.Account))
	if found {
		d.Raise(CardBlocked(issued.Data))
	}
	return err
}

func TestRedeliveryFindsACommandThatIsNotIdempotent(t *testing.T) {
	mustFail(t, "WhenRedelivered", func(t testing.TB) {
		dulytest.Policy(t, whenFrozen(policy.Stall, func(account string) dcb.Command { return BlockEveryCard{account} })).
			Given(frozen2, issued1, frozen1).
			WhenReacting().ThenEvents(blocked1).
			WhenRedelivered()
	}, "BlockEveryCard is not idempotent",
		`AccountFrozen {"Account":"a1"}`, `CardBlocked {"Account":"a1","Card":"c1"}`, "load its own events")
}

func TestLaterEventsDoNotMakeACommandLookRepeated(t *testing.T) {
	dulytest.Policy(t, blockCards).Given(issued1, frozen1, issued2, frozen2).
		WhenReacting().ThenEvents(blocked1, blocked2).
		Given(CardIssued{"a1", "c3"}).
		WhenRedelivered().ThenNoEvents().ThenRunning()
}

func TestARedeliveredEventReallyComesAgain(t *testing.T) {
	// The first reaction raised nothing and spent no key, so only the bookmark held the event back.
	dulytest.Policy(t, blockCards).Given(frozen1).
		WhenReacting().ThenNoEvents().
		Given(issued1).WhenRestarted().WhenSettled().ThenNoEvents().
		WhenRedelivered().ThenEvents(blocked1)
}

func TestEventsBeforeTheDeploymentReachOnlyAPolicyFromTheBeginning(t *testing.T) {
	dulytest.Policy(t, blockCards).GivenBeforeDeployment(issued1, frozen1).Given(issued2, frozen2).
		WhenReacting().ThenEvents(blocked2)

	all := policy.New("All", policy.Config{Start: policy.FromTheBeginning, OnRejection: policy.Stall},
		policy.On(func(e dcb.Event[AccountFrozen]) dcb.Command { return BlockCards(e.Data) }))
	dulytest.Policy(t, all).GivenBeforeDeployment(issued1, frozen1).WhenReacting().ThenEvents(blocked1)
}

func TestAPolicyIgnoresWhatItHasNoCommandFor(t *testing.T) {
	dulytest.Policy(t, whenFrozen(policy.Stall, func(string) dcb.Command { return nil })).
		Given(issued1, frozen1).WhenReacting().ThenIgnored().ThenNoEvents()
}

func TestARejectionIsSkippedOrStalls(t *testing.T) {
	dulytest.Policy(t, rejectingA1(policy.Skip)).Given(frozen1, issued2, frozen2).
		WhenReacting().ThenSkipped("frozen").ThenRunning().ThenEvents(blocked2)

	dulytest.Policy(t, rejectingA1(policy.Stall)).Given(frozen1, issued2, frozen2).
		WhenReacting().ThenFailed("frozen").ThenStalledOn(frozen1).ThenNoEvents().ThenRetryIn(time.Second).
		WhenTimePasses(time.Second).ThenRetryIn(2 * time.Second).
		WhenInstructed(ops.Instruction{Action: ops.Skip}).ThenRunning().ThenEvents(blocked2)
}

func TestAnEventOfAnUnknownVersionStopsAPolicy(t *testing.T) {
	future := dulytest.Raw[AccountFrozen](2, `{"iban": "BE12"}`)
	dulytest.Policy(t, blockCards).Given(future).WhenReacting().ThenStopped().ThenStalledOn(future).ThenFailed("version 2")
}

func TestEachAssertionOnAPolicyCanFail(t *testing.T) {
	for says, assert := range map[string]func(*dulytest.PolicyTest){
		"reacted to 1 of the events":       func(p *dulytest.PolicyTest) { p.ThenIgnored() },
		"skipped no event":                 func(p *dulytest.PolicyTest) { p.ThenSkipped("frozen") },
		`an error that holds "closed"`:     func(p *dulytest.PolicyTest) { p.ThenFailed("closed") },
		`- AccountFrozen {"Account":"a2"}`: func(p *dulytest.PolicyTest) { p.ThenStalledOn(frozen2) },
		"is stalled on AccountFrozen":      func(p *dulytest.PolicyTest) { p.ThenRunning() },
		"still running":                    func(p *dulytest.PolicyTest) { p.ThenStopped() },
		"runs next in 1s, want 1m0s":       func(p *dulytest.PolicyTest) { p.ThenRetryIn(time.Minute) },
	} {
		mustFail(t, "p.Then", func(t testing.TB) {
			assert(dulytest.Policy(t, rejectingA1(policy.Stall)).Given(frozen1).WhenReacting())
		}, says, "no new card")
	}
}
