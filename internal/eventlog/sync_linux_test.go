package eventlog

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/duly-go/duly/dcb"
)

// unsyncedPages counts what a power cut would take from the write-ahead log.
func unsyncedPages(t *testing.T, store string) uint64 {
	t.Helper()
	file, err := os.Open(store + "-wal")
	succeed(t, err)
	defer file.Close()
	var pages unix.Cachestat_t
	if err := unix.Cachestat(uint(file.Fd()), &unix.CachestatRange{}, &pages, 0); err != nil {
		t.Skipf("this kernel does not count unsynced pages: %v", err)
	}
	return pages.Dirty + pages.Writeback
}

// killedBeforeSync returns the files of a process that wrote a commit and died.
func killedBeforeSync(t *testing.T) string {
	t.Helper()
	dying, path := openFresh(t), newPath(t)
	store(t, dying, recordOf("Unsynced"))
	for _, suffix := range []string{"", "-wal"} {
		content, err := os.ReadFile(dying.Path() + suffix)
		succeed(t, err)
		succeed(t, os.WriteFile(path+suffix, content, 0o600))
	}
	if unsyncedPages(t, path) == 0 {
		t.Skip("this file system does not count unsynced pages")
	}
	return path
}

func TestWhatCanBeReadIsOnDisk(t *testing.T) {
	path := killedBeforeSync(t)
	l := openAt(t, path, Options{})
	wantTypes(t, l, dcb.All(), "Unsynced")
	if pages := unsyncedPages(t, path); pages != 0 {
		t.Fatalf("a recovered commit can be read while %d pages are not on disk", pages)
	}
	store(t, l, recordOf("Acknowledged"))
	if pages := unsyncedPages(t, path); pages != 0 {
		t.Fatalf("an append was acknowledged while %d pages are not on disk", pages)
	}
}
