package maintenance

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/ops"
)

// lostTokens is more than can have been granted since a backup. Tokens are also
// kept outside the log, where they must never go back.
const lostTokens = 1_000_000

// Restored says what [Restore] did.
type Restored struct {
	ops.Contents
	// Replaced is where the store that stood at the target is kept, if there was one.
	Replaced string
}

// Restore verifies a backup and makes a copy of it the store at path. A
// store that is there already needs replace, must not be in use, and is kept
// under another name. A backup that fails [Verify] gives a [*ops.DamageError].
func Restore(ctx context.Context, backup, path string, replace bool, progress ops.ProgressFunc) (Restored, error) {
	restored, err := restoreBackup(ctx, eventlog.StoreIn(backup), path, replace, progress)
	if err != nil {
		return Restored{}, fmt.Errorf("restore %q to %q: %w", backup, path, err)
	}
	return restored, nil
}

func restoreBackup(ctx context.Context, backup, path string, replace bool, progress ops.ProgressFunc) (restored Restored, err error) {
	if sameFile(backup, path) {
		return restored, dcb.Reject("they are the same file: restore to another path")
	}
	old, err := claimTarget(path, replace)
	if err != nil {
		return restored, err
	}
	defer old.release()
	if _, err := Verify(ctx, backup, progress); err != nil {
		return restored, err
	}
	backup, err = eventlog.CheckPath(backup)
	if err != nil {
		return restored, err
	}
	d, err := newDraft(ctx, backup, old.path, progress)
	if err != nil {
		return restored, err
	}
	defer d.discard()
	restored.Contents, err = d.finish(func(c *eventlog.Conn) error {
		if err := raiseTokens(c, old.leases); err != nil {
			return err
		}
		return c.SetPragma("journal_mode", "wal")
	})
	if err = errors.Join(err, ctx.Err()); err != nil {
		return restored, err
	}
	restored.Replaced, err = old.replaceWith(d)
	return restored, err
}

// raiseTokens raises every token past the backup's and those of the replaced store.
func raiseTokens(c *eventlog.Conn, leases []eventlog.Lease) error {
	for _, lease := range leases {
		err := c.Exec(`INSERT INTO leases (name, token, holder) VALUES (?, ?, '')
			ON CONFLICT (name) DO UPDATE SET token = max(token, excluded.token)`, lease.Name, lease.Token)
		if err != nil {
			return err
		}
	}
	return c.Exec("UPDATE leases SET token = token + ?", int64(lostTokens))
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
