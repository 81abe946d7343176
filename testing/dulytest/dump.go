package dulytest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/duly-go/duly/readmodel"
)

// dump writes all that a state holds, one line for each plain value. Unlike a
// copy it shares nothing with the state, so it shows a later change.
func dump[S any](state S) []string {
	d := dumper{open: map[reference]bool{}}
	d.walk("state", reflect.ValueOf(&state).Elem())
	return d.lines
}

type dumper struct {
	lines []string
	// open holds the references on the way to the present value.
	open map[reference]bool
}

type reference struct {
	goType  reflect.Type
	address uintptr
}

func (d *dumper) walk(path string, value reflect.Value) {
	value = addressableValue(value)
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[time.Time]():
		d.add(path, value.Interface().(time.Time).UTC().Format(time.RFC3339Nano))
	case isSortedMap(value.Type()):
		d.entries(path, value.MethodByName("All").Call(nil)[0])
	case kind == reflect.Struct:
		if value.NumField() == 0 {
			d.add(path, "{}")
		}
		for field, content := range value.Fields() {
			d.walk(path+"."+field.Name, content)
		}
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range value.Len() {
			d.element(fmt.Sprintf("%s[%d]", path, i), value.Index(i))
		}
	case kind == reflect.Map || kind == reflect.Pointer:
		d.follow(path, value)
	case kind == reflect.Interface && !value.IsNil():
		d.element(fmt.Sprintf("%s.(%s)", path, value.Elem().Type()), value.Elem())
	case kind == reflect.String:
		d.add(path, fmt.Sprintf("%q", value.String()))
	case kind == reflect.Func || kind == reflect.Chan || kind == reflect.Interface:
		d.add(path, fmt.Sprintf("%s (nil: %t)", kind, value.IsNil()))
	default:
		d.add(path, fmt.Sprintf("%#v", value.Interface()))
	}
}

func (d *dumper) add(path, value string) { d.lines = append(d.lines, path+" = "+value) }

// element is walk for a value whose mere presence counts.
func (d *dumper) element(path string, value reflect.Value) {
	count := len(d.lines)
	d.walk(path, value)
	if len(d.lines) == count {
		d.add(path, "empty")
	}
}

func (d *dumper) follow(path string, value reflect.Value) {
	ref := reference{value.Type(), value.Pointer()}
	if d.open[ref] {
		d.add(path, "a cycle")
		return
	}
	d.open[ref] = true
	defer delete(d.open, ref)
	switch {
	case value.Kind() == reflect.Map:
		first := len(d.lines)
		d.entries(path, value)
		slices.Sort(d.lines[first:])
	case value.IsNil():
		d.add(path, "nil")
	default:
		d.element(path, value.Elem())
	}
}

func (d *dumper) entries(path string, pairs reflect.Value) {
	for key, value := range pairs.Seq2() {
		name := dumper{open: d.open}
		name.walk("", key)
		d.element(fmt.Sprintf("%s[%s]", path, strings.TrimPrefix(strings.Join(name.lines, ", "), " = ")), value)
	}
}

// isSortedMap recognises a readmodel.Map, whose inside changes when it is cloned.
func isSortedMap(goType reflect.Type) bool {
	return goType.PkgPath() == reflect.TypeFor[readmodel.Map[int, int]]().PkgPath() && strings.HasPrefix(goType.Name(), "Map[")
}

// addressableValue returns a value whose unexported fields can be read in turn.
func addressableValue(value reflect.Value) reflect.Value {
	if value.CanAddr() {
		return reflect.NewAt(value.Type(), value.Addr().UnsafePointer()).Elem()
	}
	addressable := reflect.New(value.Type()).Elem()
	addressable.Set(value)
	return addressable
}
