package duly

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/duly-go/duly/internal/processor"
)

// A Feature adds one part of an application to a [Builder].
type Feature func(*Builder)

// A Component is a read model, an automation, a managed list or a policy, or a
// type that embeds one.
type Component interface {
	processor.Component
}

// A Builder gathers what the features of an app add. It is valid only while
// [Build] runs.
type Builder struct {
	registry   *processor.Registry
	adapters   map[reflect.Type]Adapter
	unbound    map[reflect.Type]bool
	components []Component
}

// Add makes components part of the app. Adding one twice is the same as once.
func (b *Builder) Add(components ...Component) { b.components = append(b.components, components...) }

// Build wires an app and reports every mistake at once, each with its fix. It
// neither touches the backend nor starts anything.
func Build(backend Backend, config Config) (*App, error) {
	if isNil(backend) {
		return nil, errors.New("duly: the backend is nil: open one with sqlite.Open or cluster.Open")
	}
	b := &Builder{registry: processor.NewRegistry(config.runtime(backend)), unbound: map[reflect.Type]bool{}}
	config.check(b.registry)
	b.bind(config.Adapters)
	for i, feature := range config.Features {
		b.configure(i, feature)
	}
	// Only now, so that a feature may set a component's fields after adding it.
	for _, component := range b.components {
		b.registry.Add(component)
	}
	runtime, err := b.registry.Build()
	if err != nil {
		return nil, fmt.Errorf("duly: cannot build %q:\n%w", config.Name, err)
	}
	return &App{host: processor.NewHandle(runtime), runtime: runtime}, nil
}

func (b *Builder) configure(index int, feature Feature) {
	if feature == nil {
		b.registry.Mistake("Config.Features[%d] is nil: remove it", index)
		return
	}
	if err := processor.Guard(func() error { feature(b); return nil }); err != nil {
		if len(b.unbound) > 0 {
			err = fmt.Errorf("%w, probably on a port that has no adapter", err)
		}
		b.registry.Mistake("Config.Features[%d] failed: %w", index, err)
	}
}

func isNil[T any](value T) bool {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Pointer, reflect.Func:
		return v.IsNil()
	default:
		return false
	}
}
