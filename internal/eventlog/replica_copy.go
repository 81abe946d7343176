package eventlog

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"

	"github.com/duly-go/duly/dcb"
)

// CopyTo writes the file as it is now to a missing or empty file. Writes go on meanwhile.
func (l *Log) CopyTo(ctx context.Context, path string) error {
	c, err := Connect(l.path, url.Values{"mode": {"ro"}})
	if err != nil {
		return Explain(err)
	}
	return errors.Join(c.CopyTo(ctx, path), c.Close())
}

// CopyTo is [Log.CopyTo] on this connection.
func (c *Conn) CopyTo(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	_, err = c.driver.(driver.ExecerContext).ExecContext(ctx, "VACUUM INTO ?", []driver.NamedValue{{Ordinal: 1, Value: path}})
	return Explain(err)
}

// CopyIdle copies the store at from, and fails if anything has it open: what
// that went on to write would be missing from the copy.
func CopyIdle(ctx context.Context, from, to string) error {
	if err := CheckDriver(); err != nil {
		return err
	}
	if _, err := os.Stat(from); err != nil {
		return err
	}
	from, err := CheckPath(from)
	if err != nil {
		return err
	}
	c, err := Connect(from, url.Values{
		"mode": {"rw"}, "_locking_mode": {"EXCLUSIVE"}, "_sync": {"FULL"}, "_busy_timeout": {strconv.Itoa(BusyMillis)},
	})
	if err == nil {
		defer c.Close()
		var blank bool
		blank, err = c.Identify()
		if blank {
			return ErrForeign
		}
	}
	if FaultOf(err) == FaultBusy {
		return dcb.Reject("the file is in use: stop every process that has it open")
	} else if err != nil {
		return Explain(err)
	}
	return c.CopyTo(ctx, to)
}

// Restore replaces the content of the file with that of a copy from the same
// cluster, unless the file is as far already. It is one transaction: a read sees
// the old content or the new, of which the old is a prefix.
func (l *Log) Restore(ctx context.Context, cluster, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	source, err := Connect(path, url.Values{"mode": {"ro"}, "immutable": {"1"}})
	if err != nil {
		return Explain(err)
	}
	defer source.Close()
	if _, err := source.Identify(); err != nil {
		return Explain(err)
	}
	theirs, err := source.progress()
	if err != nil {
		return Explain(err)
	}
	if theirs.Cluster != cluster {
		return fmt.Errorf("the copy is from cluster %q, not %q", theirs.Cluster, cluster)
	}

	l.writer.mu.Lock()
	defer l.writer.mu.Unlock()
	if err := l.Admit(ctx); err != nil {
		return err
	}
	ours, err := l.writer.conn.progress()
	if err != nil || ours.Applied >= theirs.Applied {
		return Explain(err)
	}
	err = overwrite(ctx, l.writer.conn, source)
	l.writer.rollback() // forgets what it remembers of the old content
	if err != nil {
		return Explain(err)
	}
	l.writer.trimWAL()
	l.watch.advance(theirs.Head)
	return nil
}
