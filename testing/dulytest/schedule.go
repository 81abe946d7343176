package dulytest

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/schedule"
	"github.com/duly-go/duly/dcb"
)

// A ScheduleTest tests one schedule. It is deployed at its first step, so put a
// GivenTime before that to start from another time than [Epoch].
type ScheduleTest struct {
	Running[*ScheduleTest]
}

// Schedule begins a test of a schedule. Pass after it any read models that its
// handler asks.
func Schedule(t testing.TB, subject *schedule.Schedule, beside ...duly.Component) *ScheduleTest {
	t.Helper()
	test := &ScheduleTest{}
	test.harness, test.self = newHarnessOf(t, slices.Concat(beside, []duly.Component{subject})...), test
	return test
}

// WhenDownFor lets time pass with no instance running, then starts one and settles.
func (s *ScheduleTest) WhenDownFor(duration time.Duration) *ScheduleTest {
	r := s.harness
	r.t.Helper()
	r.when()
	s.GivenTime(r.now.Add(duration))
	r.must(r.restart())
	r.must(r.pass(0))
	return s
}

// WhenTickIsRedelivered hands the last tick to the handler again, as after a
// crash before it was recorded. It fails if a write, or an [OutsideCall], is
// repeated under another key.
func (s *ScheduleTest) WhenTickIsRedelivered() *ScheduleTest {
	r := s.harness
	r.t.Helper()
	r.when()
	r.must(r.redeliver(r.subject()))
	return s
}

// ThenTicks asserts that the last When completed exactly these ticks, in this
// order. Without any, it asserts that none was completed.
func (s *ScheduleTest) ThenTicks(times ...time.Time) *ScheduleTest {
	r := s.harness
	r.t.Helper()
	name := r.subject()
	var got []time.Time
	for _, event := range r.store.after(r.then().from) {
		if event.Stream == dcb.SystemStream && dcb.Actor.ID(event) == name && dcb.CommandName.ID(event) == "CompleteTick" {
			var progress struct{ Through time.Time }
			r.must(json.Unmarshal(event.Data, &progress))
			got = append(got, progress.Through)
		}
	}
	r.expectLines("the completed ticks differ", tickLines(times), tickLines(got), "")
	return s
}

// ThenNextTickAt asserts when the first tick after the present time is.
func (s *ScheduleTest) ThenNextTickAt(at time.Time) *ScheduleTest {
	r := s.harness
	r.t.Helper()
	items, err := r.items(r.subject(), statusDeferred)
	r.must(err)
	var got []time.Time
	for _, item := range items {
		got = append(got, item.DueAt)
	}
	r.expectLines("the next tick differs", tickLines([]time.Time{at}), tickLines(got), "")
	return s
}

// ThenFailed asserts that the last When met an error that holds the text.
func (s *ScheduleTest) ThenFailed(text string) *ScheduleTest {
	s.harness.t.Helper()
	s.harness.expectFailure(s.harness.subject(), text)
	return s
}

// ThenStopped asserts that the schedule waits for an operator to restart it.
func (s *ScheduleTest) ThenStopped() *ScheduleTest {
	s.harness.t.Helper()
	s.harness.expectStopped(s.harness.subject(), true)
	return s
}

func tickLines(times []time.Time) []string {
	lines := make([]string, len(times))
	for i, at := range times {
		lines[i] = at.UTC().Format(time.RFC3339Nano)
	}
	return lines
}
