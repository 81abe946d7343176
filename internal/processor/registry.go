package processor

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

const maxNameBytes = 200

// A Component is something that a feature adds to an app. A type becomes one
// by embedding a [Declaration], which keeps the machinery out of its public API.
type Component interface {
	registration() *registration
}

// A Declaration connects a public type to the code that registers it.
type Declaration struct {
	entry *registration
}

type registration struct {
	register func(*Registry)
}

// Declare returns a declaration that calls register for each app it is added to.
func Declare(register func(*Registry)) Declaration { return Declaration{&registration{register}} }

func (s Declaration) registration() *registration { return s.entry }

// A Registry gathers the processors of a runtime, and all mistakes in them.
type Registry struct {
	*Runtime
	added    map[*registration][]*Worker
	touched  []*Worker
	mistakes []error
}

// Add registers a component once, however often it is added. It returns the
// workers of the component and of those that it added in turn, its own last.
func (r *Registry) Add(component Component) []*Worker {
	var entry *registration
	// Guarded, because the declaration may sit behind a nil pointer at any depth.
	if err := Guard(func() error { entry = component.registration(); return nil }); err != nil || entry == nil {
		r.Mistake("a %v was added that is nil or empty: make it with its package's New function", reflect.TypeOf(component))
		return nil
	}
	if workers, known := r.added[entry]; known {
		r.touched = append(r.touched, workers...)
		return workers
	}
	first := len(r.touched)
	entry.register(r)
	r.added[entry] = slices.Clone(r.touched[first:])
	return r.added[entry]
}

// Define creates the worker of a processor.
func (r *Registry) Define(spec Spec) *Worker {
	if !spec.Companion {
		r.CheckName(fmt.Sprintf("the name of a %s", spec.Kind), spec.Name)
		if other := r.Worker(spec.Name); other != nil {
			r.Mistake("%s %q has the same name as a %s: "+
				"rename one, since the name keys its bookmark and lease", spec.Kind, spec.Name, other.Kind)
		}
	}
	worker := newWorker(r.Runtime, spec)
	r.workers = append(r.workers, worker)
	r.touched = append(r.touched, worker)
	return worker
}

// Mistake notes a wiring mistake. Its text names the cause and the fix.
func (r *Registry) Mistake(format string, args ...any) {
	r.mistakes = append(r.mistakes, fmt.Errorf(format, args...))
}

// CheckName notes a mistake unless name is fit for tags, keys and terminals.
func (r *Registry) CheckName(what, name string) {
	switch {
	case name == "":
		r.Mistake("%s is empty: give it one", what)
	case len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		r.Mistake("%s, %.60q, is not usable: use at most %d bytes of printable text", what, name, maxNameBytes)
	}
}

// CheckQuery notes what is wrong with the query of a processor's fold: the
// error that came with it, or a stream that the app does not have.
func (r *Registry) CheckQuery(kind ops.Kind, name string, query dcb.Query, err error) {
	if err != nil {
		r.Mistake("%s %q: %w", kind, name, err)
	}
	valid := append(slices.Clone(r.Executor.Streams), dcb.SystemStream)
	for _, item := range query {
		if item.Stream != "" && !slices.Contains(valid, item.Stream) {
			r.Mistake("%s %q reads %s from unknown stream %q: add it to Config.Streams, or use one of %q",
				kind, name, strings.Join(item.Types, ", "), item.Stream, valid)
		}
	}
}

// Build returns the runtime, or every mistake that was noted.
func (r *Registry) Build() (*Runtime, error) {
	if len(r.mistakes) > 0 {
		r.beginStop() // frees what was bound to it
		return nil, errors.Join(r.mistakes...)
	}
	for _, worker := range r.workers {
		worker.events = r.Feed.Subscribe(worker.Query)
	}
	return r.Runtime, nil
}

// A Binding links a public value, such as a read model, to its state in the one
// app that it belongs to. When that app stops, another may take it.
type Binding[T any] struct {
	mu    sync.RWMutex
	owner *Runtime
	value T
}

// Bind gives the value to the registry's runtime.
func (b *Binding[T]) Bind(r *Registry, name string, value T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.owner != nil && b.owner.stopping.Err() == nil {
		r.Mistake("%q already belongs to another app: stop that app first, or make a new one for each app", name)
		return
	}
	b.owner, b.value = r.Runtime, value
}

// Get returns the value, or an error if it was never bound.
func (b *Binding[T]) Get(name string) (T, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.owner == nil {
		return b.value, fmt.Errorf("%q belongs to no app: pass it to Builder.Add in a feature", name)
	}
	return b.value, nil
}

// A Host is an app as the test harness sees it. A type becomes one by embedding
// a [Handle].
type Host interface {
	hosted() *Runtime
}

// A Handle hides a runtime in a public type.
type Handle struct {
	runtime *Runtime
}

// NewHandle wraps a runtime.
func NewHandle(runtime *Runtime) Handle { return Handle{runtime} }

func (s Handle) hosted() *Runtime { return s.runtime }

// RuntimeOf returns the runtime of an app.
func RuntimeOf(host Host) *Runtime { return host.hosted() }
