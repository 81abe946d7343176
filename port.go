package duly

import "reflect"

// An Adapter is the implementation of one port. Make one with [Bind].
type Adapter struct {
	port  reflect.Type
	value any
}

// Bind makes adapter the implementation of port P, usually an interface that a
// feature declares for something outside the app.
func Bind[P any](adapter P) Adapter {
	return Adapter{port: reflect.TypeFor[P](), value: adapter}
}

// Port returns the adapter that is bound to P. Without one it returns the zero P
// and [Build] fails, naming the port.
func Port[P any](b *Builder) P {
	port := reflect.TypeFor[P]()
	adapter, bound := b.adapters[port]
	if !bound && !b.unbound[port] {
		b.unbound[port] = true
		b.reportUnbound(port)
	}
	value, _ := adapter.value.(P)
	return value
}

func (b *Builder) reportUnbound(port reflect.Type) {
	for other := range b.adapters {
		if other != nil && other.Kind() != reflect.Interface && other.AssignableTo(port) {
			b.registry.Mistake("port %s has no adapter, but %s is bound as itself: "+
				"name the port, as in duly.Bind[%[1]s](adapter)", port, other)
			return
		}
	}
	b.registry.Mistake("port %s has no adapter: add duly.Bind[%[1]s](adapter) to Config.Adapters", port)
}

func (b *Builder) bind(adapters []Adapter) {
	b.adapters = make(map[reflect.Type]Adapter, len(adapters))
	for i, adapter := range adapters {
		_, twice := b.adapters[adapter.port]
		switch {
		case adapter.port == nil:
			b.registry.Mistake("Config.Adapters[%d] is empty: make it with duly.Bind", i)
		case twice:
			b.registry.Mistake("port %s has two adapters: keep one in Config.Adapters", adapter.port)
		case isNil(adapter.value):
			b.registry.Mistake("port %s is bound to nil: pass an implementation to duly.Bind", adapter.port)
		}
		b.adapters[adapter.port] = adapter
	}
}
