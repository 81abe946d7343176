package maintenance

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
)

func backupOf(t *testing.T, path string) string {
	t.Helper()
	l, err := eventlog.OpenReadOnly(t.Context(), path)
	succeed(t, err)
	backup := filepath.Join(t.TempDir(), "back?up#1.db")
	_, err = Backup(t.Context(), l, backup, nil)
	succeed(t, errors.Join(err, l.Close()))
	return backup
}

func wantFiles(t *testing.T, folder string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	succeed(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the folder holds %q, want %q", got, want)
	}
}

func wantEvents(t *testing.T, path string, want int64) {
	t.Helper()
	if contents, err := Verify(t.Context(), path, nil); err != nil || contents.Events != want {
		t.Fatalf("%s holds %+v (%v), want %d events", path, contents, err, want)
	}
}

// crashed returns a store whose one event is only in its write-ahead log.
func crashed(t *testing.T) string {
	t.Helper()
	l, path := openFresh(t), newPath(t)
	store(t, l, recordOf("Unfolded"))
	for _, suffix := range []string{"", "-wal"} {
		content, err := os.ReadFile(l.Path() + suffix)
		succeed(t, errors.Join(err, os.WriteFile(path+suffix, content, 0o644)))
	}
	return path
}

func TestABackupIsWholeOrAbsentAndReplacesNothing(t *testing.T) {
	path, folder := soundStore(t), t.TempDir()
	succeed(t, os.Chmod(path, 0o600))
	l, out := openAt(t, path, eventlog.Options{NoSync: true}), filepath.Join(folder, "out.db")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := newDraft(ctx, path, out, nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	wantFiles(t, folder)

	late, err := newDraft(t.Context(), path, out, nil)
	succeed(t, err)
	store(t, l, recordOf("Later"))
	_, err = Backup(t.Context(), l, out, nil)
	succeed(t, err)
	wantFailure(t, late.publish(), dcb.ErrRejected, "appeared meanwhile")
	late.discard()
	for _, taken := range []string{out, path} {
		_, err = Backup(t.Context(), l, taken, nil)
		wantFailure(t, err, dcb.ErrRejected, "never replaces")
	}
	wantEvents(t, out, 6)
	wantFiles(t, folder, "out.db")
	if info, err := os.Stat(out); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the backup of a private store is %v (%v)", info.Mode(), err)
	}
}

func TestRestoreRefusesAndLeavesTheTargetAlone(t *testing.T) {
	backup, path := backupOf(t, soundStore(t)), newPath(t)
	l := openAt(t, path, eventlog.Options{NoSync: true})
	store(t, l, recordOf("Mine"))
	refused := func(backup, path string, replace bool, kind error, words string) {
		t.Helper()
		_, err := Restore(t.Context(), backup, path, replace, nil)
		wantFailure(t, err, kind, words)
	}
	refused(backup, path, false, dcb.ErrRejected, "add --replace")
	refused(backup, path, true, dcb.ErrRejected, "in use")
	refused(backup, backup, true, dcb.ErrRejected, "same file")
	succeed(t, l.Close())

	foreign := newPath(t)
	c, err := eventlog.Connect(foreign, url.Values{})
	succeed(t, err)
	succeed(t, errors.Join(c.Script("CREATE TABLE theirs (a)"), c.Close()))
	refused(backup, foreign, true, eventlog.ErrForeign, "")

	tamper(t, backup, "DELETE FROM tags")
	refused(backup, path, true, nil, "not indexed under its tag")
	wantFiles(t, filepath.Dir(path), "store.db")
	wantEvents(t, path, 1)
}

func TestRestoreLeavesNoStaleJournalAndKeepsTheOldStore(t *testing.T) {
	backup, path := backupOf(t, soundStore(t)), crashed(t)
	succeed(t, os.MkdirAll(path+"-leases/stale", 0o755))
	restored, err := Restore(t.Context(), backup, path, true, nil)
	succeed(t, err)
	wantFiles(t, filepath.Dir(path), "store.db", filepath.Base(restored.Replaced))
	wantEvents(t, path, 5)
	wantEvents(t, restored.Replaced, 1)

	path = crashed(t)
	succeed(t, os.Remove(path))
	_, err = Restore(t.Context(), backup, path, false, nil)
	wantFailure(t, err, dcb.ErrRejected, "left from an earlier store")
	restored, err = Restore(t.Context(), backup, path, true, nil)
	succeed(t, err)
	wantFiles(t, filepath.Dir(path), "store.db", filepath.Base(restored.Replaced)+"-wal")
	wantEvents(t, path, 5)
}

func TestRestoreReplacesABrokenFileUnlessItIsInUse(t *testing.T) {
	backup := backupOf(t, soundStore(t))
	for name, damage := range brokenFiles {
		t.Run(name, func(t *testing.T) {
			path := soundStore(t)
			rewrite(t, path, damage)
			_, err := Restore(t.Context(), backup, path, true, nil)
			succeed(t, err)
			wantEvents(t, path, 5)
		})
	}
	path := soundStore(t)
	openAt(t, path, eventlog.Options{NoSync: true})
	rewrite(t, path, brokenFiles["first page"])
	_, err := Restore(t.Context(), backup, path, true, nil)
	wantFailure(t, err, dcb.ErrRejected, "in use")
}

func TestRestoreLeavesAloneAnAppThatStartsMeanwhile(t *testing.T) {
	path := newPath(t)
	var l *eventlog.Log
	_, err := Restore(t.Context(), backupOf(t, soundStore(t)), path, true, func(string, int64, int64) {
		if l == nil {
			l = openAt(t, path, eventlog.Options{NoSync: true})
			store(t, l, recordOf("Mine"))
		}
	})
	wantFailure(t, err, dcb.ErrRejected, "appeared")
	wantFiles(t, filepath.Dir(path), "store.db", "store.db-shm", "store.db-wal")
	wantEvents(t, path, 1)
}

func TestTokensNeverGoBackInARestore(t *testing.T) {
	path := soundStore(t)
	backup := backupOf(t, path)
	highest := map[string]int64{}
	for range 3 {
		l := openAt(t, path, eventlog.Options{NoSync: true})
		succeed(t, l.Write(t.Context(), func(tx *eventlog.Tx) error {
			for _, name := range []string{"P", "P", "not in the backup"} {
				fence, err := tx.Grant(name, "here")
				if err != nil || fence.Token <= highest[name] {
					t.Errorf("%q got token %d after %d (%v)", name, fence.Token, highest[name], err)
				}
				highest[name] = fence.Token
			}
			return nil
		}))
		succeed(t, l.Close())
		_, err := Restore(t.Context(), backup, path, true, nil)
		succeed(t, err)
	}
}
