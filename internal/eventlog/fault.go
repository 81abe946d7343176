package eventlog

import (
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb"
)

// A Fault is a kind of SQLite error. The driver's own codes need cgo to compile.
type Fault int

// The faults that callers tell apart. FaultOther also stands for no error.
const (
	FaultOther Fault = iota
	FaultBusy
	FaultFull
	FaultWrite
	FaultIO
	FaultReadOnly
	FaultCannotOpen
	FaultNotADatabase
	FaultCorrupt
)

// The ways in which a file is unfit to be a store.
var (
	ErrForeign = errors.New("the file is not a Duly store, and was left as it is: choose another path")
	ErrDamaged = errors.New("the file is damaged: restore it from a backup")
)

// Explain adds cause and fix to an error after which nothing was stored.
func Explain(err error) error {
	var advice string
	switch FaultOf(err) {
	case FaultOther:
		return err
	case FaultNotADatabase, FaultCorrupt:
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	case FaultBusy:
		advice = "another process keeps the file locked: end its transaction, or try again"
	case FaultFull:
		advice = "the disk is full: free some space and try again"
	case FaultWrite, FaultIO:
		advice = "the disk is full, over a quota or failing: free some space or check the device"
	case FaultReadOnly:
		advice = "the file or its folder is read-only: give this user write access to both"
	case FaultCannotOpen:
		advice = "the file cannot be opened: check that its folder is not read-only and that this user may write to both"
	}
	return fmt.Errorf("%w: %s (%w)", dcb.ErrUnavailable, advice, err)
}

// explainCommit is explain for a failed COMMIT. Only if the commit record never
// reached the file is it certain that recovery will not find it there.
func explainCommit(err error) error {
	switch FaultOf(err) {
	case FaultBusy, FaultFull, FaultWrite, FaultReadOnly:
		return Explain(err)
	default:
		return fmt.Errorf("%w: the disk did not confirm the commit: check the device and its free space (%w)", dcb.ErrOutcomeUnknown, err)
	}
}

func checkSQLiteVersion(name string, number int) error {
	if number < 3_051_003 {
		return fmt.Errorf("SQLite %s can lose commits, and 3.51.3 or later is needed: "+
			"require github.com/mattn/go-sqlite3 v1.14.53 or later, and build without the libsqlite3 tag", name)
	}
	return nil
}
