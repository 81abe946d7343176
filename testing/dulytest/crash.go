package dulytest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
)

// CheckCrashes runs a scenario undisturbed, and then once for every point at
// which the process could die: before and after each write to the store, those
// of bookmarks too. There the app is killed and built anew, and the scenario
// carries on and settles at its end. The check fails, naming the point, if the
// stored events then differ from those of the undisturbed run, in anything but
// their order, if an item of a managed list ends in another status, if an
// [OutsideCall] is lost, or if that or a write came again under another key.
//
// The scenario begins one test, such as [App], on the t that it is given, and
// makes its fake adapters afresh. Its Then steps apply to the undisturbed run;
// checks of your own on t apply to all. A fake stands for a system that
// outlives the crash, so it should answer a repeated key as it did before.
func CheckCrashes(t testing.TB, scenario func(t testing.TB)) {
	t.Helper()
	undisturbed := &crashRun{TB: t, crashAt: -1}
	want := undisturbed.play(scenario)
	if len(undisturbed.points) == 0 {
		t.Fatal("the scenario writes nothing, so there is no point to crash at: add a When that stores events")
	}
	for i, point := range undisturbed.points {
		if t.Failed() {
			return
		}
		run := &crashRun{TB: t, crashAt: i, name: fmt.Sprintf("crash %d of %d, %s", i+1, len(undisturbed.points), point)}
		got := run.play(scenario)
		if len(run.points) <= i || run.points[i] != point {
			t.Fatalf("%sthe scenario took another course before that point: "+
				"make all its state, fakes too, inside the function", run.failurePrefix())
		}
		if !slices.Equal(want, got) {
			t.Fatalf("%sthe outcome differs (-undisturbed +after the crash):%s\n"+
				"an effect was lost or repeated, or depends on memory; if a field is just generated anew, leave it out with Ignoring",
				run.failurePrefix(), diff(want, got))
		}
	}
}

// A crashRun is one run of a scenario. A nil one stands for a plain test.
type crashRun struct {
	testing.TB
	harnesses []*harness
	// points are those passed so far, and crashAt is the index of the one to die at.
	points  []string
	crashAt int
	name    string
	// named says that a failure has named the point already.
	named bool
}

// play returns the events, the managed rows and the outside calls of the run, sorted.
func (c *crashRun) play(scenario func(testing.TB)) []string {
	c.Helper()
	defer func() {
		c.Helper()
		for _, r := range c.harnesses {
			r.close()
		}
		if c.Failed() && c.injectsCrash() && !c.named {
			c.Logf("that was at %s", c.name)
		}
	}()
	scenario(c)
	if len(c.harnesses) != 1 {
		c.Fatalf("the scenario began %d tests on the t that it was given: begin exactly one", len(c.harnesses))
	}
	r := c.harnesses[0]
	r.when()
	_, err := r.drain(nil)
	r.must(err)
	r.must(r.keys.checkRepeats())
	r.last.from = 0
	lines := append(r.ignored.lines(r.stored()), r.managedRows()...)
	for call := range r.keys.calls {
		lines = append(lines, fmt.Sprintf("(%s, by %s)", call.what, call.processor))
	}
	slices.Sort(lines)
	return lines
}

// passPoint records a crash point, and reports whether the process dies there.
func (c *crashRun) passPoint(side string, request dcb.AppendRequest) bool {
	if c == nil {
		return false
	}
	c.points = append(c.points, side+" "+describeWrite(request))
	return len(c.points)-1 == c.crashAt
}

func (c *crashRun) injectsCrash() bool { return c != nil && c.crashAt >= 0 }

// failurePrefix begins the message of a failure.
func (c *crashRun) failurePrefix() string {
	if !c.injectsCrash() {
		return ""
	}
	c.named = true
	return c.name + ":\n"
}

// describeWrite is the same in every run, so it leaves out keys and payloads.
func describeWrite(request dcb.AppendRequest) string {
	if len(request.Events) == 0 {
		if request.Bookmark != nil {
			return fmt.Sprintf("the bookmark of %s moves to %d", request.Bookmark.Name, request.Bookmark.To)
		}
		return "a write without events"
	}
	types := make([]string, len(request.Events))
	for i, event := range request.Events {
		types[i] = event.Type
	}
	return fmt.Sprintf("%s stores %s", dcb.Actor.ID(request.Events[0]), strings.Join(slices.Compact(types), ", "))
}
