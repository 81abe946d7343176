package dulytest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/policy"
)

// A PolicyTest tests one policy with the commands that it issues.
type PolicyTest struct {
	Running[*PolicyTest]
	// reactedFrom is where the bookmark stood before the last WhenReacting.
	reactedFrom dcb.Position
	reacted     bool
}

// Policy begins a test of a policy.
func Policy(t testing.TB, subject *policy.Policy) *PolicyTest {
	t.Helper()
	test := &PolicyTest{}
	test.harness, test.self = newHarnessOf(t, subject), test
	return test
}

// WhenReacting lets the policy take every event that waits for it, until it has
// caught up or stalls. A stalled policy tries again at once.
func (p *PolicyTest) WhenReacting() *PolicyTest {
	r := p.harness
	r.t.Helper()
	r.when()
	from, err := r.runtime.Bookmark(r.backend.life, r.subject())
	r.must(err)
	p.reactedFrom, p.reacted = from, true
	p.react()
	return p
}

// WhenRedelivered rewinds the bookmark to before the last WhenReacting, so that
// its events come again.
//
// The key of a reaction would hide a command that repeats its effect. So each
// command that raised events is also decided once more without that key, on the
// log as its reaction left it, and the test fails if it raises anything.
func (p *PolicyTest) WhenRedelivered() *PolicyTest {
	r := p.harness
	r.t.Helper()
	r.when()
	name := r.subject()
	if !p.reacted {
		r.must(fmt.Errorf("%s has nothing to redeliver: put WhenReacting first", name))
	}
	r.must(p.checkIdempotence(r.waitOf(name)))
	r.must(r.store.setBookmark(name, p.reactedFrom))
	r.must(r.restart())
	p.react()
	return p
}

func (p *PolicyTest) react() {
	r := p.harness
	r.t.Helper()
	r.waitOf(r.subject()).woken = true
	_, err := r.settle()
	r.must(err)
}

func (p *PolicyTest) checkIdempotence(wait *workerWait) error {
	r, name := p.harness, wait.worker.Name
	events := r.store.after(p.reactedFrom)
	reactionEnds := map[dcb.EventID]dcb.Position{}
	for _, event := range events {
		if dcb.Actor.ID(event) == name && event.Stream != dcb.SystemStream {
			reactionEnds[dcb.CausedBy.ID(event)] = event.Position
		}
	}
	// A dryRun is no part of what the When did.
	defer func(before whenResult) { r.last, r.backend.dryRun = before, nil }(r.last)
	for _, cause := range events {
		end, raised := reactionEnds[cause.ID]
		if !raised {
			continue
		}
		again := &dryRun{head: end, bookmarks: map[string]dcb.Position{name: cause.Position - 1}}
		r.backend.dryRun = again
		wait.worker.Resign() // a fresh policy reads its bookmark, and takes one event
		wait.worker.Step(r.backend.life)
		if len(again.raised) > 0 {
			return fmt.Errorf("the command %s is not idempotent: decided again after its reaction to\n  %s\nit raises\n  %s\n"+
				"Only the reaction's key hides that, and a renamed policy or another caller has another key. "+
				"Have the command load its own events, and raise nothing when the work is done",
				dcb.CommandName.ID(again.raised[0]), r.ignored.line(cause), strings.Join(r.ignored.lines(again.raised), "\n  "))
		}
	}
	return nil
}

// ThenIgnored asserts that the policy issued no command in the last When: each
// event was of another type, or its reaction was nil.
func (p *PolicyTest) ThenIgnored() *PolicyTest {
	r := p.harness
	r.t.Helper()
	name := r.subject()
	tally := r.then().tally(name)
	issued := tally.handled + tally.failed + len(r.last.skips)
	r.expect(issued == 0, "%s reacted to %d of the events, want it to ignore them", name, issued)
	return p
}

// ThenSkipped asserts that a command was rejected for a reason that holds the
// text, and that the policy moved past its event.
func (p *PolicyTest) ThenSkipped(reason string) *PolicyTest {
	r := p.harness
	r.t.Helper()
	skipped := slices.ContainsFunc(r.then().skips, func(skip ops.Skipped) bool {
		return skip.Rejection != nil && strings.Contains(skip.Rejection.Error(), reason)
	})
	r.expect(skipped, "%s skipped no event over a rejection that holds %q", r.subject(), reason)
	return p
}

// ThenFailed asserts that the last When met an error that holds the text. To a
// policy that stalls on rejections, a rejection is one.
func (p *PolicyTest) ThenFailed(text string) *PolicyTest {
	p.harness.t.Helper()
	p.harness.expectFailure(p.harness.subject(), text)
	return p
}

// ThenStalledOn asserts which event the policy cannot get past.
func (p *PolicyTest) ThenStalledOn(event dcb.Payload) *PolicyTest {
	r := p.harness
	r.t.Helper()
	want, err := encode(event)
	r.must(err)
	r.expectLines(r.subject()+" is not stalled on that event", []string{r.ignored.line(want)}, p.stalledOn(), "")
	return p
}

// ThenRunning asserts that the policy is neither stalled nor stopped.
func (p *PolicyTest) ThenRunning() *PolicyTest {
	r := p.harness
	r.t.Helper()
	stalledOn := p.stalledOn()
	r.expect(len(stalledOn) == 0, "%s is stalled on %s, want it running", r.subject(), strings.Join(stalledOn, ""))
	r.expectStopped(r.subject(), false)
	return p
}

// ThenStopped asserts that the policy waits for an operator, as it does at an
// event that it cannot decode.
func (p *PolicyTest) ThenStopped() *PolicyTest {
	p.harness.t.Helper()
	p.harness.expectStopped(p.harness.subject(), true)
	return p
}

// ThenRetryIn asserts how long a stalled policy now waits.
func (p *PolicyTest) ThenRetryIn(delay time.Duration) *PolicyTest {
	p.harness.t.Helper()
	p.harness.expectDelay(p.harness.subject(), delay)
	return p
}

// stalledOn returns the line of the event that the policy is stalled on, if any.
func (p *PolicyTest) stalledOn() []string {
	r := p.harness
	r.t.Helper()
	id := r.status(r.subject()).StalledOn
	for _, event := range r.store.after(0) {
		if event.ID == id {
			return []string{r.ignored.line(event)}
		}
	}
	return nil
}
