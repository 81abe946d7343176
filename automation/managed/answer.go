package managed

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/fastjson"
	"github.com/duly-go/duly/internal/processor"
)

// maxAnswerBytes leaves room in an event for the rest of an outcome.
const maxAnswerBytes = dcb.MaxPayloadBytes / 2

func encodeAnswer[A any](answer A) (json.RawMessage, error) {
	var data []byte
	err := processor.Guard(func() (err error) {
		data, err = json.Marshal(&answer)
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("the answer cannot be kept: %w", err)
	case len(data) > maxAnswerBytes:
		return nil, fmt.Errorf("an answer of %d bytes is over the limit of 512 KiB that can be kept", len(data))
	}
	return data, nil
}

// lostInJSON finds something in a type that would not come back from JSON.
func lostInJSON(goType reflect.Type, seen map[reflect.Type]bool) (path string, lost bool) {
	if seen[goType] || fastjson.Decodes(goType) {
		return "", false
	}
	seen[goType] = true
	switch goType.Kind() {
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer, reflect.Complex64, reflect.Complex128:
		return "", true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return lostInJSON(goType.Elem(), seen)
	case reflect.Struct:
		for field := range goType.Fields() {
			if field.Tag.Get("json") == "-" {
				continue
			}
			if !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct) {
				return "." + field.Name, true
			}
			if path, lost := lostInJSON(field.Type, seen); lost {
				return "." + field.Name + path, true
			}
		}
	}
	return "", false
}
