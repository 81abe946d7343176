//go:build cgo

package eventlog

import (
	"errors"

	"github.com/mattn/go-sqlite3"
)

func checkDriver() error {
	name, number, _ := sqlite3.Version()
	return checkSQLiteVersion(name, number)
}

func faultOf(err error) fault {
	var cause sqlite3.Error
	if !errors.As(err, &cause) {
		return faultOther
	}
	if cause.ExtendedCode == sqlite3.ErrIoErrWrite {
		return faultWrite
	}
	switch cause.Code {
	case sqlite3.ErrBusy, sqlite3.ErrLocked, sqlite3.ErrProtocol:
		return faultBusy
	case sqlite3.ErrFull:
		return faultFull
	case sqlite3.ErrReadonly, sqlite3.ErrPerm:
		return faultReadOnly
	case sqlite3.ErrCantOpen:
		return faultCannotOpen
	case sqlite3.ErrIoErr:
		return faultIO
	case sqlite3.ErrNotADB:
		return faultNotADatabase
	case sqlite3.ErrCorrupt:
		return faultCorrupt
	}
	return faultOther
}
