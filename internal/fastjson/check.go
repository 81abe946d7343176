package fastjson

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Check refuses a type whose exported data would not come back from JSON, though
// neither direction reports an error. The value must be encoded through a pointer.
// The error continues a sentence whose subject is the type.
func Check(goType reflect.Type) error { return checker{}.check(place{goType, true}) }

// A place is addressable unless it lies in a map's value, where the encoder
// passes over methods with a pointer receiver.
type place struct {
	reflect.Type
	addressable bool
}

type checker map[place]bool

func (seen checker) check(p place) error {
	if seen[p] {
		return nil
	}
	seen[p] = true
	if err := checkEmbedded(p.Type); err != nil {
		return err
	}
	if Encodes(p.Type) {
		if !p.addressable && !marshals(p.Type) {
			return fmt.Errorf("has %[1]s in a map's values, where JSON cannot call the methods of *%[1]s: use *%[1]s there", p.Type)
		}
		return nil
	}
	switch p.Kind() {
	case reflect.Pointer, reflect.Slice:
		return seen.check(place{p.Elem(), true})
	case reflect.Array:
		return seen.check(place{p.Elem(), p.addressable})
	case reflect.Map:
		return seen.check(place{p.Elem(), false})
	case reflect.Struct:
		return seen.checkFields(p, map[string]bool{})
	}
	return nil
}

// checkFields gathers names across embedded structs, which share one JSON object.
func (seen checker) checkFields(p place, names map[string]bool) error {
	for field := range p.Fields() {
		tag, inner := field.Tag.Get("json"), Pointee(field.Type)
		embeds := field.Anonymous && inner.Kind() == reflect.Struct
		if tag == "-" || !field.IsExported() && !embeds {
			continue
		}
		name, _, _ := strings.Cut(tag, ",")
		promotes := embeds && name == ""
		name = cmp.Or(name, field.Name)
		if promotes {
			name = "embedded " + inner.String() // ends a struct that embeds itself
		}
		if names[name] {
			if promotes && inner.Size() == 0 {
				continue
			}
			return fmt.Errorf("has two fields that JSON calls %q, and would lose one or both: "+
				"rename one, or name the embedded struct", name)
		}
		names[name] = true
		var err error
		if promotes {
			err = seen.checkFields(place{inner, p.addressable || inner != field.Type}, names)
		} else if err = checkStringOption(field); err == nil {
			err = seen.check(place{field.Type, p.addressable})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkEmbedded(goType reflect.Type) error {
	if goType.Kind() != reflect.Struct {
		return nil
	}
	fields := slices.DeleteFunc(slices.Collect(goType.Fields()), func(f reflect.StructField) bool { return f.Type.Size() == 0 })
	for _, field := range fields {
		if inner := Pointee(field.Type); field.Anonymous && len(fields) > 1 && (Encodes(inner) || Decodes(inner)) {
			return fmt.Errorf("embeds %s, whose JSON would stand for the whole struct: give the field a name", field.Type)
		}
	}
	return nil
}

// checkStringOption refuses the one declaration on which the two decoders differ.
func checkStringOption(field reflect.StructField) error {
	if !HasOption(field, "string") {
		return nil
	}
	scalar := Pointee(field.Type)
	switch scalar.Kind() {
	case reflect.Struct, reflect.Slice, reflect.Array, reflect.Map: // the option does nothing
		return nil
	}
	if scalar == reflect.TypeFor[json.Number]() || Decodes(scalar) {
		return fmt.Errorf("has the option \",string\" on field %s, whose type %s decodes itself: remove the option", field.Name, scalar)
	}
	return nil
}

// HasOption reports whether a field's json tag has an option, such as omitempty.
func HasOption(field reflect.StructField, option string) bool {
	return slices.Contains(strings.Split(field.Tag.Get("json"), ",")[1:], option)
}

// Encodes reports whether a type, or its pointer, has MarshalJSON or MarshalText.
func Encodes(goType reflect.Type) bool { return marshals(reflect.PointerTo(goType)) }

// Decodes reports whether a type's pointer has UnmarshalJSON or UnmarshalText.
func Decodes(goType reflect.Type) bool {
	has := reflect.PointerTo(goType).Implements
	return has(reflect.TypeFor[json.Unmarshaler]()) || has(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func marshals(goType reflect.Type) bool {
	return goType.Implements(reflect.TypeFor[json.Marshaler]()) || goType.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// Pointee returns what a pointer type points to, and any other type as it is.
func Pointee(goType reflect.Type) reflect.Type {
	if goType.Kind() == reflect.Pointer {
		return goType.Elem()
	}
	return goType
}
