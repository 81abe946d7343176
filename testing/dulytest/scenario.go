package dulytest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
)

// A Scenario holds the steps that every kind of test has. Each returns the test
// T that embeds it, so that steps chain.
type Scenario[T any] struct {
	harness *harness
	self    T
}

// Given stores events as history. The app is deployed by then, so a processor
// that starts from now on sees them. Wrap an event in [Tagged] or [At], or make
// it with [Raw], to say more about it.
func (s *Scenario[T]) Given(events ...dcb.Payload) T {
	s.harness.t.Helper()
	s.harness.ready()
	s.harness.give(events)
	return s.self
}

// GivenBeforeDeployment stores events from before the app was first deployed.
// It comes before every other Given and When.
func (s *Scenario[T]) GivenBeforeDeployment(events ...dcb.Payload) T {
	s.harness.t.Helper()
	if s.harness.process != nil {
		s.harness.must(errors.New("the app is deployed already: put GivenBeforeDeployment before the other steps"))
	}
	s.harness.give(events)
	return s.self
}

// GivenTime sets the clock, and runs nothing on the way there. Once the app is
// deployed the clock only goes forward.
func (s *Scenario[T]) GivenTime(now time.Time) T {
	s.harness.t.Helper()
	if s.harness.process != nil && now.Before(s.harness.now) {
		s.harness.must(fmt.Errorf("the clock is at %s and cannot go back to %s: put GivenTime first, or date an event with At",
			s.harness.now, now))
	}
	s.harness.now = now
	return s.self
}

// Now returns the time by the test's clock.
func (s *Scenario[T]) Now() time.Time { return s.harness.now }

// WithStreams declares streams that events are raised in. Those that the tested
// component reads, and those of a [CommandTest], need no declaring.
func (s *Scenario[T]) WithStreams(streams ...string) T {
	for _, stream := range streams {
		s.harness.declare(stream)
	}
	return s.self
}

// Ignoring leaves generated fields out of every later comparison of events of
// the same type as event, along with the tags made from them. Fields go by their
// JSON names, and a nested one by its path, such as "lines.id".
func (s *Scenario[T]) Ignoring(event dcb.Payload, fields ...string) T {
	s.harness.t.Helper()
	record, err := encode(event)
	s.harness.must(err)
	s.harness.ignored[record.Type] = slices.Concat(s.harness.ignored[record.Type], fields)
	return s.self
}

// WhenRestarted replaces the app with a newly built one on the same store, and
// runs nothing yet. All that Duly kept in memory is gone.
func (s *Scenario[T]) WhenRestarted() T {
	s.harness.t.Helper()
	s.harness.when()
	s.harness.must(s.harness.restart())
	return s.self
}

// Do calls a function between two steps, such as one that mends a fake adapter
// or checks what it was asked.
func (s *Scenario[T]) Do(action func()) T {
	action()
	return s.self
}

// ThenEvents asserts that the last When stored exactly these events, in this
// order. They compare by stream, type, version, JSON and tags. Tracing tags and
// the events of the system stream are left out.
func (s *Scenario[T]) ThenEvents(events ...dcb.Payload) T {
	s.harness.t.Helper()
	s.harness.expectEvents(events)
	return s.self
}

// ThenEventsInAnyOrder is [Scenario.ThenEvents] for concurrent calls. It compares
// neither the order of the events nor their times.
func (s *Scenario[T]) ThenEventsInAnyOrder(events ...dcb.Payload) T {
	s.harness.t.Helper()
	s.harness.expectEventsInAnyOrder(events)
	return s.self
}

// ThenNoEvents asserts that the last When stored no event.
func (s *Scenario[T]) ThenNoEvents() T {
	s.harness.t.Helper()
	s.harness.expectEvents(nil)
	return s.self
}

// Events returns what the last When stored, with ids, keys and tracing tags.
func (s *Scenario[T]) Events() []dcb.Record {
	s.harness.t.Helper()
	s.harness.then()
	return s.harness.stored()
}
