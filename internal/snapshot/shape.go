package snapshot

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/fastjson"
)

// Shape sums up a state's type and the query that feeds it, so that a change in
// either drops the snapshot. It fails for a type of which JSON would silently
// lose a part. The caller stores a state, or an embedded field, of type apart.
func Shape(query dcb.Query, state, apart reflect.Type) (string, error) {
	w := walker{hash: sha256.New(), seen: map[reflect.Type]bool{}, apart: apart}
	if err := json.NewEncoder(w.hash).Encode(query); err != nil {
		return "", err
	}
	err := w.walk(state, "state")
	return fmt.Sprintf("%x", w.hash.Sum(nil)[:8]), err
}

type walker struct {
	hash  hash.Hash
	seen  map[reflect.Type]bool
	apart reflect.Type
}

func (w *walker) walk(goType reflect.Type, path string) error {
	fmt.Fprintln(w.hash, path, goType.Kind())
	if err := fastjson.Check(goType); err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	if fastjson.Encodes(goType) != fastjson.Decodes(goType) {
		return fmt.Errorf("%s is a %s, which has its own JSON in one direction only: "+
			"give it both MarshalJSON and UnmarshalJSON", path, goType)
	}
	if goType == w.apart && !w.seen[goType] || isMap(goType) {
		// What these two hold shows in the signature of their Get.
		w.seen[goType] = true
		get, _ := reflect.PointerTo(goType).MethodByName("Get")
		return w.walkEntries(get.Type.In(1), get.Type.Out(0), path)
	}
	if goType.Kind() == reflect.Struct {
		return w.walkStruct(goType, path)
	}
	if fastjson.Encodes(goType) || w.seen[goType] {
		return nil
	}
	w.seen[goType] = true
	defer delete(w.seen, goType)
	switch goType.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return w.walk(goType.Elem(), path)
	case reflect.Map:
		return w.walkEntries(goType.Key(), goType.Elem(), path)
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer, reflect.Complex64, reflect.Complex128:
		return fmt.Errorf("%s is a %s, which JSON does not bring back: use a concrete type", path, goType)
	}
	return nil
}

func (w *walker) walkEntries(key, value reflect.Type, path string) error {
	if zero := reflect.Zero(key); !zero.CanInt() && !zero.CanUint() && key.Kind() != reflect.String && !fastjson.Encodes(key) {
		return fmt.Errorf("%s has keys of type %s, which JSON cannot hold: use strings or integers", path, key)
	}
	if holdsTime(key) {
		return fmt.Errorf("%s has keys of type %s, and a time from JSON need not equal the one written: "+
			"use a string or Unix time", path, key)
	}
	return w.walk(value, path+"["+key.Kind().String()+"]")
}

func (w *walker) walkStruct(goType reflect.Type, path string) error {
	if fastjson.Encodes(goType) || w.seen[goType] && goType != w.apart {
		return nil
	}
	w.seen[goType] = true
	defer delete(w.seen, goType)
	for field := range goType.Fields() {
		fieldPath := path + "." + field.Name
		if field.Tag.Get("json") == "-" || !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct) {
			return fmt.Errorf("JSON would leave out %s: export the field, or give its struct MarshalJSON and UnmarshalJSON", fieldPath)
		}
		if field.Type.Kind() == reflect.Map && fastjson.HasOption(field, "omitempty") {
			return fmt.Errorf("an empty %s would come back as a nil map: tag it omitzero instead of omitempty", fieldPath)
		}
		fmt.Fprintln(w.hash, field.Tag)
		if err := w.walk(field.Type, fieldPath); err != nil {
			return err
		}
	}
	return nil
}

func holdsTime(goType reflect.Type) bool {
	return goType.ConvertibleTo(reflect.TypeFor[time.Time]()) || goType.Kind() == reflect.Struct &&
		slices.ContainsFunc(slices.Collect(goType.Fields()), func(field reflect.StructField) bool { return holdsTime(field.Type) })
}

func isMap(goType reflect.Type) bool {
	return strings.HasSuffix(goType.PkgPath(), "/duly/readmodel") && strings.HasPrefix(goType.Name(), "Map[")
}
