package dulytest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/readmodel"
)

// A ReadModelTest tests a publishing read model.
type ReadModelTest[S any] struct {
	scenario Scenario[*ReadModelTest[S]]
	model    *readmodel.Publishing[S]
}

// ReadModel begins a test of a read model, which belongs to it until it ends.
func ReadModel[S any](t testing.TB, model *readmodel.Publishing[S]) *ReadModelTest[S] {
	t.Helper()
	test := &ReadModelTest[S]{model: model}
	test.scenario.harness = newHarnessOf(t, model)
	return test
}

// Given stores events and folds each as a batch of its own. It fails if the fold
// does, or if a batch changes the state that was published before it, which is
// what a Clone does that copies too little.
func (m *ReadModelTest[S]) Given(events ...dcb.Payload) *ReadModelTest[S] {
	r := m.scenario.harness
	r.t.Helper()
	published := m.State()
	before := dump(published)
	for _, event := range events {
		r.give([]dcb.Payload{event})
		next := m.State()
		if after := dump(published); !slices.Equal(before, after) {
			r.must(fmt.Errorf("folding %s changed a state that was already published (-as published +now):%s\n"+
				"its Clone is too shallow: copy every map, slice and pointer that the fold changes in place",
				r.ignored.line(r.store.after(r.store.head() - 1)[0]), diff(before, after)))
		}
		published, before = next, dump(next)
	}
	return m
}

// WhenRestarted folds the whole history afresh, in batches as large as the model
// takes. It fails if that gives another state, as when the fold reads the clock
// or Clone forgets a field.
func (m *ReadModelTest[S]) WhenRestarted() *ReadModelTest[S] {
	r := m.scenario.harness
	r.t.Helper()
	before := dump(m.State())
	m.scenario.WhenRestarted()
	if after := dump(m.State()); !slices.Equal(before, after) {
		r.must(fmt.Errorf("the same events gave another state after the restart (-before +after):%s\n"+
			"the fold must depend on nothing but state and event, and Clone must copy every field", diff(before, after)))
	}
	return m
}

// ThenState asserts the whole state, unexported fields too. An empty map or
// slice equals a nil one, and times are equal if they are the same instant.
func (m *ReadModelTest[S]) ThenState(want S) *ReadModelTest[S] {
	r := m.scenario.harness
	r.t.Helper()
	r.expectLines("the state differs", dump(want), dump(m.State()), "")
	return m
}

// State returns the state after all given events, for checks of your own.
func (m *ReadModelTest[S]) State() S {
	r := m.scenario.harness
	r.t.Helper()
	r.ready()
	state, err := m.model.Latest(r.backend.life)
	r.must(err)
	return state
}
