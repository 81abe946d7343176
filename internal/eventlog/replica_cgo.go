//go:build cgo

package eventlog

import (
	"context"
	"errors"

	"github.com/mattn/go-sqlite3"
)

// overwrite copies every page of source into target, in one transaction.
func overwrite(ctx context.Context, target, source *Conn) error {
	backup, err := target.driver.(*sqlite3.SQLiteConn).Backup("main", source.driver.(*sqlite3.SQLiteConn), "main")
	if err != nil {
		return err
	}
	// A step that finds the file locked reports neither progress nor an error.
	for done := false; !done && err == nil; {
		if err = ctx.Err(); err == nil {
			done, err = backup.Step(1024)
		}
	}
	return errors.Join(err, backup.Finish())
}
