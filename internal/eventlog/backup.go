package eventlog

import (
	"context"
	"fmt"
	"os"

	"github.com/duly-go/duly/dcb"
)

// Backup writes one moment of the store to a new file, which is whole and on
// disk or else absent. Writes go on meanwhile. The backup of a cluster node is
// an ordinary store.
func (l *Log) Backup(ctx context.Context, path string, meter Meter) (Contents, error) {
	contents, err := l.backup(ctx, path, meter)
	if err != nil {
		return Contents{}, fmt.Errorf("back up to %q: %w", path, err)
	}
	return contents, nil
}

func (l *Log) backup(ctx context.Context, path string, meter Meter) (Contents, error) {
	if err := l.admit(ctx); err != nil {
		return Contents{}, err
	}
	if info, err := os.Lstat(path); err == nil && !info.IsDir() {
		return Contents{}, dcb.Reject("the file exists, and a backup never replaces one: choose a new name, such as one with the date")
	}
	path, err := writablePath(path)
	if err != nil {
		return Contents{}, err
	}
	if journal, found := leftJournal(path); found {
		return Contents{}, dcb.Reject("%q is left from another store, and would damage the backup: choose another name", journal)
	}
	d, err := newDraft(ctx, l.path, path, meter)
	if err != nil {
		return Contents{}, err
	}
	defer d.discard()
	contents, err := d.seal(nil)
	if err != nil {
		return Contents{}, err
	}
	return contents, d.publish()
}

// journalSuffixes name the files that SQLite applies to whatever database it
// finds beside them.
func journalSuffixes() []string { return []string{"-wal", "-journal"} }

func leftJournal(path string) (string, bool) {
	for _, suffix := range journalSuffixes() {
		if present(path + suffix) {
			return path + suffix, true
		}
	}
	return "", false
}
