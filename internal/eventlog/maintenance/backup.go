package maintenance

import (
	"context"
	"fmt"
	"os"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/ops"
)

// Backup writes one moment of the store to a new file, which is whole and on
// disk or else absent. Writes go on meanwhile. The backup of a cluster node is
// an ordinary store.
func Backup(ctx context.Context, l *eventlog.Log, path string, progress ops.ProgressFunc) (ops.Contents, error) {
	contents, err := writeBackup(ctx, l, path, progress)
	if err != nil {
		return ops.Contents{}, fmt.Errorf("back up to %q: %w", path, err)
	}
	return contents, nil
}

func writeBackup(ctx context.Context, l *eventlog.Log, path string, progress ops.ProgressFunc) (ops.Contents, error) {
	if err := l.Admit(ctx); err != nil {
		return ops.Contents{}, err
	}
	if info, err := os.Lstat(path); err == nil && !info.IsDir() {
		return ops.Contents{}, dcb.Reject("the file exists, and a backup never replaces one: choose a new name, such as one with the date")
	}
	path, err := writablePath(path)
	if err != nil {
		return ops.Contents{}, err
	}
	if journal, found := leftJournal(path); found {
		return ops.Contents{}, dcb.Reject("%q is left from another store, and would damage the backup: choose another name", journal)
	}
	d, err := newDraft(ctx, l.Path(), path, progress)
	if err != nil {
		return ops.Contents{}, err
	}
	defer d.discard()
	contents, err := d.finish(nil)
	if err != nil {
		return ops.Contents{}, err
	}
	return contents, d.publish()
}

// journalSuffixes name the files that SQLite applies to whatever database it
// finds beside them.
func journalSuffixes() []string { return []string{"-wal", "-journal"} }

func leftJournal(path string) (string, bool) {
	for _, suffix := range journalSuffixes() {
		if eventlog.Exists(path + suffix) {
			return path + suffix, true
		}
	}
	return "", false
}

// writablePath is eventlog.CheckPath for a store that is about to be made or written to
// from outside an app.
func writablePath(path string) (string, error) {
	if err := checkOutsideCluster(path); err != nil {
		return "", err
	}
	return eventlog.CheckPath(path)
}

func checkOutsideCluster(path string) error {
	if err := eventlog.CheckDriver(); err != nil {
		return err
	}
	if eventlog.InNodeFolder(eventlog.StoreIn(path)) {
		return eventlog.ReplicaRefusal()
	}
	return nil
}
