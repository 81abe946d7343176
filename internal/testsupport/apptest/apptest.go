// Package apptest runs real apps on real files for Duly's own tests, with a way
// to make the store fail. It is meant for use inside testing/synctest.
package apptest

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/internal/eventlog/filelease"
	"github.com/duly-go/duly/ops"
)

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// Same fails the test unless got holds exactly want, in order.
func Same[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: %v, want %v", what, got, want)
	}
}

// A List gathers values from any goroutine.
type List[T any] struct {
	mu     sync.Mutex
	values []T
}

// Add appends a value, and returns how many there are.
func (l *List[T]) Add(value T) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, value)
	return len(l.values)
}

// All returns the values so far.
func (l *List[T]) All() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.values)
}

type (
	log     = eventlog.Log
	elector = filelease.Elector
)

// A Store is a SQLite file with its leases. It does not poll, so hours of fake
// time pass at no cost.
type Store struct {
	*log
	*elector
}

// NewStore opens a store that lasts as long as the test.
func NewStore(t testing.TB) *Store {
	t.Helper()
	opened, err := eventlog.Open(t.Context(), filepath.Join(t.TempDir(), "test.db"), eventlog.Options{NoSync: true, SoleWriter: true})
	Must(t, err)
	s := &Store{opened, filelease.New(opened)}
	t.Cleanup(func() {
		s.elector.Close()
		Must(t, s.log.Close())
	})
	return s
}

// Put appends events in one commit, past any app.
func Put(t testing.TB, store dcb.Store, events ...dcb.Payload) dcb.Result {
	t.Helper()
	var request dcb.AppendRequest
	for _, event := range events {
		record, err := dcb.Encode(event)
		Must(t, err)
		request.Events = append(request.Events, record)
	}
	results, err := store.Append(t.Context(), request)
	Must(t, err)
	return results[0]
}

// Stored returns every stored event of type E.
func Stored[E dcb.Payload](t testing.TB, reader dcb.Reader) []dcb.Event[E] {
	t.Helper()
	var (
		zero   E
		events []dcb.Event[E]
	)
	for record, err := range dcb.ReadAll(t.Context(), reader, dcb.ReadRequest{Query: dcb.Query{{Types: []string{zero.EventType()}}}}) {
		Must(t, err)
		event, err := dcb.Decode[E](record)
		Must(t, err)
		events = append(events, event)
	}
	return events
}

// Payloads returns the payload of every stored event of type E.
func Payloads[E dcb.Payload](t testing.TB, reader dcb.Reader) []E {
	t.Helper()
	var payloads []E
	for _, event := range Stored[E](t, reader) {
		payloads = append(payloads, event.Data)
	}
	return payloads
}

// An App is an app whose lifecycle events are recorded, and that stops with the test.
type App struct {
	*duly.App
	t         testing.TB
	lifecycle List[ops.Event]
}

// Build builds an app of the components without starting it.
func Build(t testing.TB, backend duly.Backend, config duly.Config, components ...duly.Component) *App {
	t.Helper()
	a := &App{t: t}
	config.Name = "test"
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	config.Listeners = append(config.Listeners, func(event ops.Event) { a.lifecycle.Add(event) })
	config.Features = append(config.Features, func(b *duly.Builder) { b.Add(components...) })
	var err error
	a.App, err = duly.Build(backend, config)
	Must(t, err)
	t.Cleanup(func() { Must(t, a.Stop(context.Background())) })
	return a
}

// Start builds and starts an app, and waits until it is idle.
func Start(t testing.TB, backend duly.Backend, config duly.Config, components ...duly.Component) *App {
	t.Helper()
	a := Build(t, backend, config, components...)
	Must(t, a.Start(t.Context()))
	synctest.Wait()
	return a
}

// Raise stores events one by one, and waits until the app is idle.
func (a *App) Raise(events ...dcb.Payload) {
	a.t.Helper()
	for _, event := range events {
		_, err := a.Execute(a.t.Context(), dcb.Raise(event))
		Must(a.t, err)
	}
	synctest.Wait()
}

// Tell gives an instruction as "operator", and waits until the app is idle.
func (a *App) Tell(instruction ops.Instruction) {
	a.t.Helper()
	instruction.By, instruction.Reason = "operator", "a reason"
	Must(a.t, a.Instruct(a.t.Context(), instruction))
	synctest.Wait()
}

// Status returns the status of one processor.
func (a *App) Status(name string) ops.Status {
	a.t.Helper()
	statuses, err := a.Statuses(a.t.Context())
	Must(a.t, err)
	i := slices.IndexFunc(statuses, func(s ops.Status) bool { return s.Name == name })
	if i < 0 {
		a.t.Fatalf("no status of %q in %v", name, statuses)
	}
	return statuses[i]
}

// Lifecycle returns the lifecycle events of type E about one processor.
func Lifecycle[E ops.Event](a *App, processor string) []E {
	var events []E
	for _, event := range a.lifecycle.All() {
		if typed, ok := event.(E); ok && event.Source().Processor == processor {
			events = append(events, typed)
		}
	}
	return events
}
