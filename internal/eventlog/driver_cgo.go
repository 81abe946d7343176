//go:build cgo

package eventlog

import (
	"errors"

	"github.com/mattn/go-sqlite3"
)

// CheckDriver says why this build cannot use SQLite safely, if it cannot.
func CheckDriver() error {
	name, number, _ := sqlite3.Version()
	return checkSQLiteVersion(name, number)
}

// FaultOf returns the kind of the SQLite error in err.
func FaultOf(err error) Fault {
	var cause sqlite3.Error
	if !errors.As(err, &cause) {
		return FaultOther
	}
	if cause.ExtendedCode == sqlite3.ErrIoErrWrite {
		return FaultWrite
	}
	switch cause.Code {
	case sqlite3.ErrBusy, sqlite3.ErrLocked, sqlite3.ErrProtocol:
		return FaultBusy
	case sqlite3.ErrFull:
		return FaultFull
	case sqlite3.ErrReadonly, sqlite3.ErrPerm:
		return FaultReadOnly
	case sqlite3.ErrCantOpen:
		return FaultCannotOpen
	case sqlite3.ErrIoErr:
		return FaultIO
	case sqlite3.ErrNotADB:
		return FaultNotADatabase
	case sqlite3.ErrCorrupt:
		return FaultCorrupt
	}
	return FaultOther
}
