//go:build !cgo

package eventlog

import "errors"

// CheckDriver says why this build cannot use SQLite safely, if it cannot.
func CheckDriver() error {
	return errors.New("SQLite needs cgo, and this program was built without it: install a C compiler and build with CGO_ENABLED=1")
}

// FaultOf returns the kind of the SQLite error in err.
func FaultOf(error) Fault { return FaultOther }
