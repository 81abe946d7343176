package dulytest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// A ManagedTest tests one managed list. Let it work with [Running.WhenSettled],
// let backoffs, timeouts and heartbeats pass with [Running.WhenTimePasses], and
// sweep, retry or skip with [Running.WhenInstructed].
type ManagedTest[V any] struct {
	Running[*ManagedTest[V]]
	list *managed.List[V]
}

// Managed begins a test of a managed automation or translation. Pass after it any
// read models that it asks. They all belong to the test until it ends.
func Managed[V any](t testing.TB, subject *managed.List[V], beside ...duly.Component) *ManagedTest[V] {
	t.Helper()
	test := &ManagedTest[V]{list: subject}
	test.harness, test.self = newHarnessOf(t, slices.Concat(beside, []duly.Component{subject})...), test
	return test
}

// WithContext sets the app's name and its environment, as the list's functions
// see them. It comes before every Given and When.
func (m *ManagedTest[V]) WithContext(app, environment string) *ManagedTest[V] {
	r := m.harness
	r.t.Helper()
	if r.process != nil {
		r.must(errors.New("the app is deployed already: put WithContext before the other steps"))
	}
	r.config.Name, r.config.Environment = app, environment
	return m
}

// ThenRow asserts an item's status, and how many attempts it has had.
func (m *ManagedTest[V]) ThenRow(id string, status managed.Status, attempts int) *ManagedTest[V] {
	m.harness.t.Helper()
	row := m.Row(id)
	m.harness.expect(row.Status == status && row.Attempts == attempts,
		"item %q is %s; want it %s, with attempts: %d", id, row, status, attempts)
	return m
}

// ThenRows asserts that exactly these items have the status, in any order.
func (m *ManagedTest[V]) ThenRows(status managed.Status, ids ...string) *ManagedTest[V] {
	m.harness.t.Helper()
	m.harness.expectRows(m.harness.subject(), status, ids)
	return m
}

// ThenItem asserts that an item was collected with a value that has the same
// JSON as the given one.
func (m *ManagedTest[V]) ThenItem(id string, value V) *ManagedTest[V] {
	r := m.harness
	r.t.Helper()
	want, wantErr := json.Marshal(&value)
	got, gotErr := json.Marshal(new(m.Row(id).Value))
	r.must(errors.Join(wantErr, gotErr))
	r.expectLines(fmt.Sprintf("item %q differs", id), []string{string(want)}, []string{string(got)}, "")
	return m
}

// ThenFailed asserts that the last When met an error that holds the text.
func (m *ManagedTest[V]) ThenFailed(text string) *ManagedTest[V] {
	m.harness.t.Helper()
	m.harness.expectFailure(m.harness.subject(), text)
	return m
}

// ThenWaiting is as [AutomationTest.ThenWaiting].
func (m *ManagedTest[V]) ThenWaiting(reason ops.WaitReason) *ManagedTest[V] {
	m.harness.t.Helper()
	m.harness.expectWaiting(m.harness.subject(), reason)
	return m
}

// ThenStalledOn asserts that the list cannot get past this event.
func (m *ManagedTest[V]) ThenStalledOn(event dcb.Payload) *ManagedTest[V] {
	r := m.harness
	r.t.Helper()
	want, err := encode(event)
	r.must(err)
	id := r.status(r.subject()).StalledOn
	stalledOn := slices.DeleteFunc(slices.Clone(r.store.after(0)), func(stored dcb.Record) bool { return stored.ID != id })
	r.expectLines(r.subject()+" is not stalled on that event", []string{r.ignored.line(want)}, r.ignored.lines(stalledOn), "")
	return m
}

// Row returns the row of an item, and ends the test if there is none.
func (m *ManagedTest[V]) Row(id string) managed.Row[V] {
	r := m.harness
	r.t.Helper()
	name := r.subject()
	row, found, err := m.list.Row(r.backend.life, id)
	r.must(err)
	r.expect(found, "%s has not collected item %q", name, id)
	return row
}

// ThenRows is as [ManagedTest.ThenRows], for the named list.
func (a *AppTest) ThenRows(list string, status managed.Status, ids ...string) *AppTest {
	a.harness.t.Helper()
	a.harness.expectRows(list, status, ids)
	return a
}

func (r *harness) expectRows(name string, status managed.Status, want []string) {
	r.t.Helper()
	r.waitOf(name)
	items, err := r.items(name, string(status))
	r.must(err)
	got := make([]string, len(items))
	for i, item := range items {
		got[i] = item.ID
	}
	slices.Sort(got)
	r.expectLines(fmt.Sprintf("the %s items of %s differ", status, name), slices.Sorted(slices.Values(want)), got, "")
}

// managedRows says where the items of all managed lists stand, since work without
// a command leaves no other trace.
func (r *harness) managedRows() (lines []string) {
	for _, worker := range r.runtime.Workers() {
		if worker.Kind != ops.ManagedList || worker.Companion {
			continue
		}
		items, err := r.items(worker.Name, "")
		if err != nil {
			lines = append(lines, worker.Name+" is stalled")
		}
		for _, item := range items {
			lines = append(lines, fmt.Sprintf("item %q of %s is %s", item.ID, worker.Name, item.Status))
		}
	}
	return lines
}
