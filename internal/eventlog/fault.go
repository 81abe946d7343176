package eventlog

import (
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb"
)

// A fault is a kind of SQLite error. The driver's own codes need cgo to compile.
type fault int

const (
	faultOther fault = iota
	faultBusy
	faultFull
	faultWrite
	faultIO
	faultReadOnly
	faultCannotOpen
	faultNotADatabase
	faultCorrupt
)

var (
	errForeign = errors.New("the file is not a Duly store, and was left as it is: choose another path")
	errDamaged = errors.New("the file is damaged: restore it from a backup")
)

// explain adds cause and fix to an error after which nothing was stored.
func explain(err error) error {
	var advice string
	switch faultOf(err) {
	case faultOther:
		return err
	case faultNotADatabase, faultCorrupt:
		return fmt.Errorf("%w (%w)", errDamaged, err)
	case faultBusy:
		advice = "another process keeps the file locked: end its transaction, or try again"
	case faultFull:
		advice = "the disk is full: free some space and try again"
	case faultWrite, faultIO:
		advice = "the disk is full, over a quota or failing: free some space or check the device"
	case faultReadOnly:
		advice = "the file or its folder is read-only: give this user write access to both"
	case faultCannotOpen:
		advice = "the file cannot be opened: check that its folder is not read-only and that this user may write to both"
	}
	return fmt.Errorf("%w: %s (%w)", dcb.ErrUnavailable, advice, err)
}

// explainCommit is explain for a failed COMMIT. Only if the commit record never
// reached the file is it certain that recovery will not find it there.
func explainCommit(err error) error {
	switch faultOf(err) {
	case faultBusy, faultFull, faultWrite, faultReadOnly:
		return explain(err)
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
