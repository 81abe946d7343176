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
	// busyMillis is how long one try for a lock waits inside SQLite, which
	// ignores contexts and soon backs off too far to get a turn.
	busyMillis = 5
	// busyTries makes about five seconds. Tries are counted because the clock
	// of a test may stand still.
	busyTries = 1000
)

// openFile returns the real path of the store and its one writing connection.
func openFile(ctx context.Context, path string, options Options) (string, *conn, error) {
	if err := errors.Join(ctx.Err(), checkDriver()); err != nil {
		return "", nil, err
	}
	path, err := checkPath(path)
	if err != nil {
		return "", nil, err
	}
	writer, err := openWriter(path, options)
	for try := 1; faultOf(err) == faultBusy && try < busyTries/2; try++ {
		select {
		case <-ctx.Done():
			return "", nil, ctx.Err()
		case <-time.After(busyMillis * time.Millisecond):
		}
		writer, err = openWriter(path, options)
	}
	if faultOf(err) == faultNotADatabase {
		return "", nil, errForeign
	}
	if err != nil {
		return "", nil, explain(err)
	}
	if path, err = filepath.EvalSymlinks(path); err == nil && !options.NoSync {
		err = syncRecovered(path)
	}
	if err != nil {
		return "", nil, errors.Join(err, writer.close())
	}
	return path, writer, nil
}

// syncRecovered covers a commit whose process died between writing and syncing
// it: SQLite's recovery makes that readable, and syncs nothing. Closing the -wal
// file drops no lock, since SQLite holds none on it.
func syncRecovered(path string) error {
	if err := syncPath(path+"-wal", os.O_RDWR); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func openWriter(path string, options Options) (*conn, error) {
	c, err := connect(path, url.Values{"mode": {"rwc"}, "_busy_timeout": {strconv.Itoa(busyMillis)}})
	if err != nil {
		return nil, err
	}
	if err := c.setUpWriter(options); err != nil {
		_ = c.close()
		return nil, err
	}
	return c, nil
}

func (c *conn) setUpWriter(options Options) error {
	blank, err := c.identify()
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
		{"journal_size_limit", strconv.Itoa(walLimit)},
		{"wal_autocheckpoint", "0"},
		{"cache_size", "-32768"},
		{"temp_store", "2"}, // memory
	} {
		if err := c.setPragma(pragma[0], pragma[1]); err != nil {
			return err
		}
	}
	if blank {
		return c.createSchema()
	}
	return c.checkWritable()
}

// setPragma reads the value back, since SQLite ignores what it cannot do.
func (c *conn) setPragma(name, value string) error {
	if err := c.script("PRAGMA " + name + " = " + value); err != nil {
		return err
	}
	actual, err := c.pragma(name)
	if err == nil && actual != value {
		err = fmt.Errorf("SQLite keeps %s at %q instead of %q: put the file on a local disk", name, actual, value)
	}
	return err
}

func (c *conn) pragma(name string) (value string, err error) {
	err = c.query("PRAGMA "+name, func(r row) bool {
		value = fmt.Sprint(r[0])
		return false
	})
	return value, err
}

// checkWritable is needed because SQLite opens a read-only file without a word.
func (c *conn) checkWritable() error {
	defer c.rollback()
	err := c.exec("BEGIN IMMEDIATE")
	if err == nil {
		err = c.exec("DELETE FROM meta WHERE 0")
	}
	if faultOf(err) == faultBusy {
		return nil
	}
	return err
}
