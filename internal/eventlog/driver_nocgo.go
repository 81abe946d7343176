//go:build !cgo

package eventlog

import "errors"

func checkDriver() error {
	return errors.New("SQLite needs cgo, and this program was built without it: install a C compiler and build with CGO_ENABLED=1")
}

func faultOf(error) fault { return faultOther }
