package processor

import (
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"

	"github.com/duly-go/duly/ops"
)

// Guard runs user code, and returns its panic or its runtime.Goexit as an
// [ops.PanicError]. Nothing can stop a Goexit, so the code gets a goroutine.
func Guard(run func() error) error {
	ended := make(chan error, 1)
	Go(run, func(err error) { ended <- err })
	return <-ended
}

// Go is [Guard] without the wait. It calls then, which must not panic, on the
// new goroutine.
func Go(run func() error, then func(error)) { go guarded(run, then) }

func guarded(run func() error, then func(error)) {
	var err error
	returned := false
	defer func() {
		if value := recover(); value != nil {
			err = &ops.PanicError{Message: fmt.Sprint(value), Stack: string(debug.Stack())}
		} else if !returned {
			err = &ops.PanicError{Message: "runtime.Goexit was called, as t.Fatal does", Stack: string(debug.Stack())}
		}
		then(err)
	}()
	err, returned = Usable(run()), true
}

// Usable replaces an error that holds a nil pointer, whose methods may panic,
// by one that names the mistake.
func Usable(err error) error {
	if value := reflect.ValueOf(err); value.Kind() == reflect.Pointer && value.IsNil() {
		return fmt.Errorf("the error is a nil pointer of type %T, which counts as a failure: return a plain nil for success", err)
	}
	return err
}

// insideGuard reports whether the caller is user code that Duly is running.
func insideGuard() bool {
	entry := reflect.ValueOf(guarded).Pointer()
	for depth := 1; ; depth++ {
		pc, _, _, ok := runtime.Caller(depth)
		if !ok {
			return false
		}
		if function := runtime.FuncForPC(pc); function != nil && function.Entry() == entry {
			return true
		}
	}
}
