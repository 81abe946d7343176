//go:build unix

package sqlite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
)

// wholePairs checks that the log has no gap and no half append, and returns its keys.
func wholePairs(t *testing.T, backend *sqlite.Backend) map[string]bool {
	t.Helper()
	keys, count, key := map[string]bool{}, 0, ""
	for record, err := range dcb.ReadAll(t.Context(), backend, dcb.ReadRequest{Query: dcb.All()}) {
		succeed(t, err)
		if count%2 == 0 {
			key = strings.TrimSuffix(record.Key, "/1")
		}
		want := fmt.Sprint(key, "/", count%2+1)
		if count++; record.Position != dcb.Position(count) || record.Key != want {
			t.Fatalf("event %d has position %d and key %q, want key %q", count, record.Position, record.Key, want)
		}
		keys[key] = true
	}
	if count != 2*len(keys) {
		t.Fatalf("%d events for %d appends", count, len(keys))
	}
	return keys
}

func TestOneOfManyProcessesWinsABoundary(t *testing.T) {
	path := storePath(t)
	children := make([]*child, 16)
	for i := range children {
		children[i] = startChild(t, path)
	}
	// all lets every process act at once, and counts those that succeed.
	all := func(line string) (succeeded int) {
		for _, c := range children {
			c.tell(line)
		}
		for _, c := range children {
			switch answer := c.hear(); {
			case answer == "ok":
				succeeded++
			case !strings.HasPrefix(answer, dcb.ErrConflict.Error()):
				t.Fatalf("%s: %s", line, answer)
			}
		}
		return succeeded
	}
	all("ready")
	if opened := all("open"); opened != len(children) {
		t.Fatalf("%d processes could create or open the file", opened)
	}
	const rounds = 5
	for round := range rounds {
		all("look")
		if winners := all("claim seat"); winners != 1 {
			t.Fatalf("round %d has %d winners", round, winners)
		}
	}
	if head, err := openBackend(t, path).Head(t.Context()); head != 2*rounds {
		t.Fatalf("the head is %d (%v), want %d", head, err, 2*rounds)
	}
}

func TestManyCanCreateOneFileAtOnce(t *testing.T) {
	for range 10 {
		path, opened := storePath(t), make(chan error)
		for i := range 4 {
			go func() {
				backend, err := sqlite.Open(t.Context(), path)
				if err == nil {
					_, err = backend.Append(t.Context(), pair(fmt.Sprint(i), 1))
					_ = backend.Close()
				}
				opened <- err
			}()
		}
		for range 4 {
			if err := <-opened; err != nil {
				t.Error(err)
			}
		}
		if keys := wholePairs(t, openBackend(t, path)); len(keys) != 4 {
			t.Fatalf("the file holds %v", keys)
		}
	}
}

func TestAcknowledgedAppendsSurviveAKill(t *testing.T) {
	path := storePath(t)
	var acknowledged []string
	for round := range 5 {
		c := startChild(t, path)
		c.do("open")
		c.tell(fmt.Sprint("flood ", round))
		for range 1 + round*round*20 {
			acknowledged = append(acknowledged, c.hear())
		}
		acknowledged = append(acknowledged, c.kill()...)
	}
	backend := openBackend(t, path)
	stored := wholePairs(t, backend)
	for _, key := range acknowledged {
		first, err := backend.Lookup(t.Context(), key, "")
		succeed(t, err)
		tagged, err := backend.Read(t.Context(), dcb.ReadRequest{Query: pairQuery(key)})
		succeed(t, err)
		if !stored[key] || len(first.Events) != 2 || len(tagged.Records) != 2 {
			t.Fatalf("append %q: in the log %v, %d events by key, %d by tag", key, stored[key], len(first.Events), len(tagged.Records))
		}
	}
}

func TestBusyProcessLeavesOthersATurn(t *testing.T) {
	path := storePath(t)
	backend, c := openBackend(t, path), startChild(t, path)
	c.do("open")
	c.tell("flood theirs")
	c.hear()
	for i := range 10 {
		_, err := backend.Append(t.Context(), pair(fmt.Sprint("ours-", i), 1))
		succeed(t, err)
	}
	c.kill()
	if !wholePairs(t, backend)["ours-9"] {
		t.Fatal("the last append is missing")
	}
}

func TestWaitSeesAnotherProcess(t *testing.T) {
	path := storePath(t)
	backend, c := openBackend(t, path), startChild(t, path)
	c.do("open")
	for i := range dcb.Position(3) {
		c.tell(fmt.Sprint("append ", i))
		if head, err := backend.Wait(t.Context(), 2*i); head != 2*i+2 {
			t.Fatalf("Wait returned %d, %v", head, err)
		}
	}
}

func TestFullDiskStoresNothingUntilSpaceReturns(t *testing.T) {
	path := storePath(t)
	c := startChild(t, path)
	c.do("limit-files 1")
	c.fail("open", "disk is full", "free some space")
	c.do("limit-files 400000", "open", "append before")
	c.fail("append-large refused", dcb.ErrUnavailable.Error(), "disk is full", "free some space")
	c.do("append small", "limit-files 0", "append-large later")
	c.kill()
	if keys := wholePairs(t, openBackend(t, path)); len(keys) != 3 || keys["refused"] {
		t.Fatalf("the file holds %v", keys)
	}
}

func TestReadOnlyPlacesAreExplained(t *testing.T) {
	for name, c := range map[string]struct {
		folder, file os.FileMode
	}{"new file in such a folder": {0o555, 0}, "folder": {0o555, 0o666}, "file": {0o777, 0o444}} {
		t.Run(name, func(t *testing.T) {
			path := storePath(t)
			folder := filepath.Dir(path)
			if c.file != 0 {
				succeed(t, openBackend(t, path).Close())
				succeed(t, os.Chmod(path, c.file))
			}
			succeed(t, os.Chmod(filepath.Dir(folder), 0o755))
			succeed(t, os.Chmod(folder, c.folder))
			t.Cleanup(func() { _ = os.Chmod(folder, 0o755) })
			user := startChild(t, path)
			user.do("drop-root")
			user.fail("open", path, "read-only", "this user")
		})
	}
}
