package dcb

import (
	"cmp"
	"fmt"
	"reflect"
	"sync"

	"github.com/duly-go/duly/internal/fastjson"
)

// checkedTypes caches checkDeclaration's answer, an error or nil, by type.
var checkedTypes sync.Map

// checkDeclaration catches the slips in an event's Go type that would otherwise
// store it, or read it, silently wrong.
func checkDeclaration(goType reflect.Type) error {
	cached, ok := checkedTypes.Load(goType)
	if !ok {
		err := cmp.Or(
			checkMethods(goType),
			checkFields(goType, fastjson.Pointee(goType).PkgPath(), map[reflect.Type]bool{}),
			fastjson.Check(goType),
		)
		if err != nil {
			err = invalid("event type %s %w", goType, err)
		}
		checkedTypes.Store(goType, err)
		return err
	}
	err, _ := cached.(error)
	return err
}

func checkMethods(goType reflect.Type) error {
	value := fastjson.Pointee(goType)
	pointer := reflect.PointerTo(value)
	// Constant names let the linker keep dropping a program's unused methods.
	_, hasTags := pointer.MethodByName("Tags")
	_, hasStream := pointer.MethodByName("Stream")
	_, hasVersion := pointer.MethodByName("EventVersion")
	for _, method := range []struct {
		declared  bool
		optional  reflect.Type
		signature string
	}{
		{hasTags, reflect.TypeFor[tagger](), "Tags() []dcb.Tag"},
		{hasStream, reflect.TypeFor[streamer](), "Stream() string"},
		{hasVersion, reflect.TypeFor[versioner](), "EventVersion() int"},
	} {
		switch {
		case method.declared && !pointer.Implements(method.optional):
			return fmt.Errorf("has a method that is never called, because its signature is not %s: correct or rename it", method.signature)
		case method.declared && !goType.Implements(method.optional):
			return fmt.Errorf("has %s on its pointer, where it is never called: give it a value receiver", method.optional.Method(0).Name)
		}
	}
	if value.Implements(reflect.TypeFor[upcaster]()) {
		return fmt.Errorf("has Upcast on its value, where it cannot fill the event: give it the receiver *%s", value.Name())
	}
	return nil
}

// checkFields looks only into the event's own package: what another package's
// type leaves out of its JSON is that package's design.
func checkFields(goType reflect.Type, home string, seen map[reflect.Type]bool) error {
	if seen[goType] || fastjson.Encodes(goType) {
		return nil
	}
	seen[goType] = true
	switch goType.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return checkFields(goType.Elem(), home, seen)
	case reflect.Struct:
		for field := range goType.Fields() {
			if field.Name == "_" || field.Tag.Get("json") == "-" {
				continue
			}
			promotes := field.Anonymous && fastjson.Pointee(field.Type).Kind() == reflect.Struct
			if field.PkgPath == home && !field.IsExported() && !promotes {
				return fmt.Errorf("would be stored without the unexported field %s of %s: export it, or tag it `json:\"-\"`",
					field.Name, goType)
			}
			if err := checkFields(field.Type, home, seen); err != nil {
				return err
			}
		}
	}
	return nil
}
