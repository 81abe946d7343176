package projector

import (
	"fmt"
	"reflect"
	"time"
)

// Cloner returns the function that copies an S for a draft: its Clone method, or
// plain assignment if nothing in it is shared by that.
func Cloner[S any]() (func(*S) S, error) {
	type cloner interface{ Clone() S }
	if _, ok := any(new(S)).(cloner); ok {
		return func(state *S) S { return any(state).(cloner).Clone() }, nil
	}
	assign := func(state *S) S { return *state }
	goType := reflect.TypeFor[S]()
	path, shared := sharedPart(goType)
	switch {
	case !shared:
		return assign, nil
	case goType.Name() == "":
		return assign, fmt.Errorf("its state, %s, would be shared with readers: "+
			"use a readmodel.Map, or a named type with a Clone method", goType)
	}
	return assign, fmt.Errorf("its state shares %s%s with readers: give it a method Clone() %[1]s that copies it", goType, path)
}

// sharedPart finds something in a type that a copy by assignment would share.
func sharedPart(goType reflect.Type) (path string, shared bool) {
	switch goType.Kind() {
	case reflect.Map, reflect.Slice, reflect.Pointer, reflect.Interface, reflect.Chan, reflect.UnsafePointer:
		return "", true
	case reflect.Array:
		return sharedPart(goType.Elem())
	case reflect.Struct:
		if goType == reflect.TypeFor[time.Time]() {
			return "", false
		}
		for field := range goType.Fields() {
			if path, shared := sharedPart(field.Type); shared {
				// The inside of another package's type is of no use to the user.
				if field.Type.Name() != "" && field.Type.PkgPath() != goType.PkgPath() {
					path = ""
				}
				return "." + field.Name + path, true
			}
		}
	}
	return "", false
}
