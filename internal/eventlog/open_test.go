package eventlog

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
)

// outsider connects as any other SQLite program would.
func outsider(t *testing.T, path string) *Conn {
	t.Helper()
	c, err := Connect(path, url.Values{})
	succeed(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func folderContents(t *testing.T, folder string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(folder)
	succeed(t, err)
	contents := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		succeed(t, err)
		contents[entry.Name()] = string(data)
	}
	return contents
}

func TestOtherFilesAreRefusedUntouched(t *testing.T) {
	const foreign, newer = "not a Duly store", "format version 2, newer than this build's 1"
	text := func(content string) func(*testing.T, string) {
		return func(t *testing.T, path string) { succeed(t, os.WriteFile(path, []byte(content), 0o600)) }
	}
	database := func(sql string) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			c := outsider(t, path)
			succeed(t, c.Script(sql))
			succeed(t, c.Close())
		}
	}
	// crashed leaves the files as they are while their program still runs.
	crashed := func(sql string) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			live := newPath(t)
			succeed(t, outsider(t, live).Script(sql))
			for name, content := range folderContents(t, filepath.Dir(live)) {
				text(content)(t, filepath.Join(filepath.Dir(path), name))
			}
		}
	}
	const wal, future = "PRAGMA journal_mode = wal;", "PRAGMA application_id = 0x44756c79; PRAGMA user_version = 2"
	for name, c := range map[string]struct {
		create func(*testing.T, string)
		words  string
	}{
		"one byte":             {text("\n"), foreign},
		"short text":           {text("name,cents\n"), foreign},
		"long text":            {text(strings.Repeat("name,cents\n", 1000)), foreign},
		"database":             {database("CREATE TABLE events (x)"), foreign},
		"database in WAL mode": {database(wal + "CREATE TABLE t (x)"), foreign},
		"other application":    {database("PRAGMA application_id = 7"), foreign},
		"unrecovered WAL":      {crashed(wal + "CREATE TABLE t (x)"), foreign},
		"hot journal": {
			crashed("CREATE TABLE t (x); PRAGMA cache_size = 1; BEGIN; INSERT INTO t VALUES (zeroblob(200000))"), foreign,
		},
		"newer":            {database(wal + Schema + future), newer},
		"newer in its WAL": {crashed(wal + Schema + future), newer},
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			c.create(t, path)
			before := folderContents(t, filepath.Dir(path))
			_, err := Open(t.Context(), path, Options{})
			wantFailure(t, err, nil, c.words)
			after := folderContents(t, filepath.Dir(path))
			if _, existed := before["store.db-shm"]; existed {
				after["store.db-shm"] = before["store.db-shm"] // shared memory, which holds no data
			}
			if !maps.Equal(before, after) {
				t.Fatal("the refused file, or its folder, was changed")
			}
		})
	}
}

func TestBadPathsAreExplained(t *testing.T) {
	folder := t.TempDir()
	file := filepath.Join(folder, "file")
	succeed(t, os.WriteFile(file, nil, 0o600))
	for path, words := range map[string]string{
		"":                                    "give its path",
		":memory:":                            "give its path",
		"file:/data/app.db":                   "looks like a URI",
		folder:                                "it is a folder",
		folder + "/":                          "it is a folder",
		filepath.Join(folder, "none", "a.db"): "create the folder first",
		filepath.Join(file, "a.db"):           "not a directory",
	} {
		_, err := Open(t.Context(), path, Options{})
		wantFailure(t, err, nil, words)
	}
	if contents := folderContents(t, folder); len(contents) != 1 {
		t.Fatalf("failed opens left %d files", len(contents)-1)
	}
}

func TestOddNamesOpenTheirOwnFile(t *testing.T) {
	for _, name := range []string{"a?mode=memory", "a#b.db", "100%41.db", "a b&c=d.db", "口座.db", "file:a.db", "-"} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			first := openAt(t, name, Options{NoSync: true})
			t.Chdir(t.TempDir()) // readers connect later
			store(t, first, recordOf("A"))
			wantTypes(t, first, dcb.All(), "A")
			succeed(t, first.Close())
			if contents := folderContents(t, filepath.Dir(first.Path())); len(contents) != 1 || contents[name] == "" {
				t.Fatalf("the folder holds %d files, and %d bytes under the name", len(contents), len(contents[name]))
			}
			wantTypes(t, openAt(t, first.Path(), Options{NoSync: true}), dcb.All(), "A")
		})
	}
}

func TestEmptyFileBecomesAStore(t *testing.T) {
	path := newPath(t)
	succeed(t, os.WriteFile(path, nil, 0o600))
	l := openAt(t, path, Options{})
	store(t, l, recordOf("A"))
	wantTypes(t, l, dcb.All(), "A")
}

func TestTruncatedStoreIsCalledDamaged(t *testing.T) {
	l := openFresh(t)
	succeed(t, l.Close())
	succeed(t, os.Truncate(l.Path(), 8192))
	_, err := Open(t.Context(), l.Path(), Options{})
	wantFailure(t, err, ErrDamaged, "restore it from a backup")
}

func TestConnectionsAreSetUpForDurability(t *testing.T) {
	l := openAt(t, newPath(t), Options{})
	for name, want := range map[string]string{
		"journal_mode": "wal", "synchronous": "2", "fullfsync": "1", "journal_size_limit": "16777216",
		"application_id": "1148546169", "user_version": "1",
	} {
		if got, err := l.writer.conn.pragma(name); got != want {
			t.Errorf("%s is %q (%v), want %q", name, got, err, want)
		}
	}
	wantFailure(t, l.writer.conn.SetPragma("journal_mode", "unheard_of"), nil, `keeps journal_mode at "wal"`)
	_, err := WithReader(t.Context(), l, func(c *Conn) (bool, error) { return false, c.Exec("DELETE FROM bookmarks") })
	wantFailure(t, err, nil, "readonly")
}

func TestSQLiteThatLosesCommitsIsRefused(t *testing.T) {
	wantFailure(t, checkSQLiteVersion("3.51.2", 3_051_002), nil, "3.51.3 or later")
	succeed(t, checkSQLiteVersion("3.51.3", 3_051_003))
}

func TestSchemaRefusesToChangeAnEvent(t *testing.T) {
	l := openFresh(t)
	store(t, l, recordOf("A"))
	c := outsider(t, l.Path())
	for _, sql := range []string{
		"UPDATE events SET data = x'30'",
		"DELETE FROM events",
		"REPLACE INTO events SELECT position, type, x'01', header, x'30' FROM events",
		"REPLACE INTO events SELECT 2, type, id, header, x'30' FROM events",
	} {
		wantFailure(t, c.Exec(sql), nil, "events cannot be")
	}
	wantTypes(t, l, dcb.All(), "A")
}

func TestDamagedHeaderIsAnError(t *testing.T) {
	l := openFresh(t)
	store(t, l, recordOf("A"))
	succeed(t, outsider(t, l.Path()).Exec("INSERT INTO events VALUES (2, 1, x'01', x'4100', x'30')"))
	_, err := l.Read(t.Context(), dcb.ReadRequest{Query: dcb.All()})
	wantFailure(t, err, ErrDamaged, "position 2")
}
