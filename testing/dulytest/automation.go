package dulytest

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/ops"
)

const (
	statusDue      = "due"
	statusDeferred = "deferred"
)

// An AutomationTest tests one automation with its to-do list.
type AutomationTest[K automation.ID, V any] struct {
	Running[*AutomationTest[K, V]]
}

// Automation begins a test of an automation. Pass after it any read models that
// its handler asks. They all belong to the test until it ends.
func Automation[K automation.ID, V any](
	t testing.TB, subject *automation.Automation[K, V], beside ...duly.Component,
) *AutomationTest[K, V] {
	t.Helper()
	test := &AutomationTest[K, V]{}
	test.harness, test.self = newHarnessOf(t, slices.Concat(beside, []duly.Component{subject})...), test
	return test
}

// WhenBatchRuns runs one batch now, even while the automation backs off. An item
// that was set aside still waits for its own delay to pass.
func (a *AutomationTest[K, V]) WhenBatchRuns() *AutomationTest[K, V] {
	r := a.harness
	r.t.Helper()
	r.when()
	_, err := r.drain(func(wait *workerWait) bool { return wait.worker.Kind == ops.ReadModel })
	r.must(err)
	_, err = r.step(r.indexOf(r.subject()))
	r.must(err)
	return a
}

// WhenItemsAreRedelivered hands the items of the last batch to the handler again,
// as after a crash between its writes and its bookmark. It fails if a write, or
// an [OutsideCall], is repeated under another key.
func (a *AutomationTest[K, V]) WhenItemsAreRedelivered() *AutomationTest[K, V] {
	r := a.harness
	r.t.Helper()
	r.when()
	r.must(r.redeliver(r.subject()))
	return a
}

// ThenTodo asserts that exactly these items are due, in this order. Of a list
// that is not built on a queue, it sees what the last batch saw when it ended.
func (a *AutomationTest[K, V]) ThenTodo(ids ...K) *AutomationTest[K, V] {
	a.harness.t.Helper()
	a.harness.expectItems(a.harness.subject(), statusDue, idTexts(ids))
	return a
}

// ThenDeferred asserts that exactly these items of a queue wait for their due
// time, soonest first.
func (a *AutomationTest[K, V]) ThenDeferred(ids ...K) *AutomationTest[K, V] {
	a.harness.t.Helper()
	a.harness.expectItems(a.harness.subject(), statusDeferred, idTexts(ids))
	return a
}

// ThenItem asserts that an item is on the list, due or not, with a value that
// has the same JSON as the given one.
func (a *AutomationTest[K, V]) ThenItem(id K, value V) *AutomationTest[K, V] {
	r := a.harness
	r.t.Helper()
	items, err := r.items(r.subject(), "")
	r.must(err)
	want, err := json.Marshal(&value)
	r.must(err)
	text := idTexts([]K{id})[0]
	i := slices.IndexFunc(items, func(item ops.Item) bool { return item.ID == text })
	r.expect(i >= 0, "item %q is not on the list", text)
	if i >= 0 {
		r.expectLines(fmt.Sprintf("item %q differs", text), []string{string(want)}, []string{string(items[i].Value)}, "")
	}
	return a
}

// ThenItemsHandled asserts how often the handler succeeded in the last When.
func (a *AutomationTest[K, V]) ThenItemsHandled(count int) *AutomationTest[K, V] {
	a.harness.t.Helper()
	got := a.harness.then().tally(a.harness.subject()).handled
	a.harness.expect(got == count, "items handled: %d, want %d", got, count)
	return a
}

// ThenItemsFailed asserts how often the handler failed in the last When.
func (a *AutomationTest[K, V]) ThenItemsFailed(count int) *AutomationTest[K, V] {
	a.harness.t.Helper()
	got := a.harness.then().tally(a.harness.subject()).failed
	a.harness.expect(got == count, "items failed: %d, want %d", got, count)
	return a
}

// ThenFailed asserts that the last When met an error that holds the text.
func (a *AutomationTest[K, V]) ThenFailed(text string) *AutomationTest[K, V] {
	a.harness.t.Helper()
	a.harness.expectFailure(a.harness.subject(), text)
	return a
}

// ThenStopped asserts that the automation waits for an operator to restart it.
func (a *AutomationTest[K, V]) ThenStopped() *AutomationTest[K, V] {
	a.harness.t.Helper()
	a.harness.expectStopped(a.harness.subject(), true)
	return a
}

// ThenRunning asserts that the automation is not stopped. It may be backing off.
func (a *AutomationTest[K, V]) ThenRunning() *AutomationTest[K, V] {
	a.harness.t.Helper()
	a.harness.expectStopped(a.harness.subject(), false)
	return a
}

// ThenNextBatchIn asserts how long the automation now waits if no event comes:
// its backoff, or else the time to the next due item or idle poll.
func (a *AutomationTest[K, V]) ThenNextBatchIn(delay time.Duration) *AutomationTest[K, V] {
	a.harness.t.Helper()
	a.harness.expectDelay(a.harness.subject(), delay)
	return a
}

// ThenWaiting asserts why no call begins although an item is due. The empty
// reason asserts that nothing is held back.
func (a *AutomationTest[K, V]) ThenWaiting(reason ops.WaitReason) *AutomationTest[K, V] {
	a.harness.t.Helper()
	a.harness.expectWaiting(a.harness.subject(), reason)
	return a
}

func (r *harness) expectItems(name, status string, want []string) {
	r.t.Helper()
	r.waitOf(name)
	items, err := r.items(name, status)
	r.must(err)
	got := make([]string, len(items))
	for i, item := range items {
		got[i] = item.ID
	}
	r.expectLines(fmt.Sprintf("the %s items of %s differ", status, name), want, got, "")
}

// idTexts writes ids as an operator sees them, whatever their String method says.
func idTexts[K automation.ID](ids []K) []string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = itemloop.IDText(id)
	}
	return texts
}
