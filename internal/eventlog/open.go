package eventlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const (
	// BusyMillis is how long one try for a lock waits inside SQLite, which
	// ignores contexts and soon backs off too far to get a turn.
	BusyMillis = 5
	// busyTries makes about five seconds. Tries are counted because the clock
	// of a test may stand still.
	busyTries = 1000
)

// openFile returns the real path of the store and its one writing connection.
func openFile(ctx context.Context, path string, options Options) (string, *Conn, error) {
	if err := errors.Join(ctx.Err(), CheckDriver()); err != nil {
		return "", nil, err
	}
	path, err := CheckPath(path)
	if err != nil {
		return "", nil, err
	}
	writer, err := openWriter(path, options)
	for try := 1; FaultOf(err) == FaultBusy && try < busyTries/2; try++ {
		select {
		case <-ctx.Done():
			return "", nil, ctx.Err()
		case <-time.After(BusyMillis * time.Millisecond):
		}
		writer, err = openWriter(path, options)
	}
	if FaultOf(err) == FaultNotADatabase {
		return "", nil, ErrForeign
	}
	if err != nil {
		return "", nil, Explain(err)
	}
	path, err = filepath.EvalSymlinks(path)
	if err == nil && !options.NoSync {
		err = syncRecovered(path)
	}
	if err != nil {
		return "", nil, errors.Join(err, writer.Close())
	}
	return path, writer, nil
}

// syncRecovered covers a commit whose process died between writing and syncing
// it: SQLite's recovery makes that readable, and syncs nothing. Closing the -wal
// file drops no lock, since SQLite holds none on it.
func syncRecovered(path string) error {
	if err := SyncPath(path+"-wal", os.O_RDWR); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func openWriter(path string, options Options) (*Conn, error) {
	c, err := Connect(path, url.Values{"mode": {"rwc"}, "_busy_timeout": {strconv.Itoa(BusyMillis)}})
	if err != nil {
		return nil, err
	}
	if err := c.setUpWriter(options); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) setUpWriter(options Options) error {
	blank, err := c.Identify()
	if err != nil {
		return err
	}
	synchronous := "2" // FULL
	if options.NoSync {
		synchronous = "0"
	}
	for _, pragma := range [][2]string{
		{"synchronous", synchronous},
		{"fullfsync", "1"},
		{"journal_mode", "wal"},
		{"journal_size_limit", strconv.Itoa(WALLimit)},
		{"wal_autocheckpoint", "0"},
		{"cache_size", "-32768"},
		{"temp_store", "2"}, // memory
	} {
		if err := c.SetPragma(pragma[0], pragma[1]); err != nil {
			return err
		}
	}
	if blank {
		return c.createSchema()
	}
	return c.checkWritable()
}

// SetPragma reads the value back, since SQLite ignores what it cannot do.
func (c *Conn) SetPragma(name, value string) error {
	if err := c.Script("PRAGMA " + name + " = " + value); err != nil {
		return err
	}
	actual, err := c.pragma(name)
	if err == nil && actual != value {
		err = fmt.Errorf("SQLite keeps %s at %q instead of %q: put the file on a local disk", name, actual, value)
	}
	return err
}

func (c *Conn) pragma(name string) (value string, err error) {
	err = c.Query("PRAGMA "+name, func(r Row) bool {
		value = fmt.Sprint(r[0])
		return false
	})
	return value, err
}

// checkWritable is needed because SQLite opens a read-only file without a word.
func (c *Conn) checkWritable() error {
	defer c.rollback()
	err := c.Exec("BEGIN IMMEDIATE")
	if err == nil {
		err = c.Exec("DELETE FROM meta WHERE 0")
	}
	if FaultOf(err) == FaultBusy {
		return nil
	}
	return err
}
