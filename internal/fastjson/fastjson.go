// Package fastjson reads the payloads and snapshots that encoding/json wrote, to
// the same values and several times faster.
package fastjson

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	gojson "github.com/goccy/go-json"
)

// Unmarshal is [json.Unmarshal] for a type whose fields pass [CheckField], except
// that it also takes a plus sign before a quoted number.
func Unmarshal[T any](data []byte, into *T) error { return gojson.Unmarshal(data, into) }

// CheckField refuses the one declaration on which the two decoders differ: the
// string option on a scalar that has an encoding of its own.
func CheckField(field reflect.StructField) error {
	if options := strings.Split(field.Tag.Get("json"), ",")[1:]; !slices.Contains(options, "string") {
		return nil
	}
	scalar := field.Type
	if scalar.Kind() == reflect.Pointer {
		scalar = scalar.Elem()
	}
	switch scalar.Kind() {
	case reflect.Struct, reflect.Slice, reflect.Array, reflect.Map: // the option does nothing
		return nil
	}
	has := reflect.PointerTo(scalar).Implements
	if scalar == reflect.TypeFor[json.Number]() || has(reflect.TypeFor[json.Unmarshaler]()) || has(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return fmt.Errorf("has the option \",string\" on field %s, whose type %s decodes itself: remove the option", field.Name, scalar)
	}
	return nil
}
