package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/leader"
)

func TestImportGrowsAFileIntoACluster(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	file := filepath.Join(f.root, "it's 100% #1?.db")
	single, err := sqlite.Open(f.ctx, file)
	f.must(err)
	defer single.Close()
	request := keyed("key")
	request.Bookmark = &dcb.BookmarkMove{Name: "bookmark", From: dcb.NoBookmark, To: 1}
	results, err := single.Append(f.ctx, request)
	f.must(err)
	old, err := single.Acquire(f.ctx, leader.Candidate{Lease: "lease", Instance: "single"})
	f.must(err)

	config, _ := f.settings("b")
	wantError(t, Import(f.ctx, config, file), nil, "in use")
	f.must(single.Close())
	text := filepath.Join(f.root, "notes.txt")
	f.must(os.WriteFile(text, []byte("no store"), 0o600))
	wantError(t, Import(f.ctx, config, text), nil, "not a Duly store")
	wantError(t, Import(f.ctx, config, file+"-missing"), os.ErrNotExist)
	f.must(Import(f.ctx, config, file))
	wantError(t, Import(f.ctx, config, file), nil, "already the folder of node b")

	for _, name := range f.names() {
		f.start(name)
	}
	f.awaitVoters(3)
	wantEqual(t, "the log", f.commonLog(), results[0].Events)
	f.kill("b")
	wantEqual(t, "the repeat", f.append("c", keyed("key")), dcb.Result{Position: 1, Events: results[0].Events, Duplicate: true})
	f.append("a", dcb.AppendRequest{Bookmark: &dcb.BookmarkMove{Name: "bookmark", From: 1, To: 1}})
	if token := f.acquire("a", "lease").Fence().Token; token <= old.Fence().Token {
		t.Errorf("token %d follows %d", token, old.Fence().Token)
	}
}

func TestRecoverFromALostQuorum(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	old := f.acquire("a", "lease")
	f.head("c")
	// The write is acknowledged on the strength of c's raft log, and not in c's file.
	f.kill("b")
	unlock := f.lockEvents("c")
	stored := f.append("a", keyed("key"))
	config, _ := f.settings("c")
	wantError(t, Recover(f.ctx, config), nil, "in use")
	f.wipe("a")
	f.kill("c")
	unlock()

	empty, _ := f.settings("a")
	wantError(t, Recover(f.ctx, empty), nil, "not the folder of a cluster's member")
	f.must(Recover(f.ctx, config))
	f.start("c")
	f.elect("c")
	_, err := f.open("b")
	wantError(t, err, nil, "belongs to cluster", "empty folder")
	f.must(os.RemoveAll(f.dir("b")))
	f.start("a")
	f.start("b")
	f.awaitVoters(3)

	wantEqual(t, "the log", f.commonLog(), stored.Events)
	_, err = f.node("a").Append(f.ctx, dcb.AppendRequest{Fence: old.Fence()})
	wantError(t, err, dcb.ErrFenced)
	wantEqual(t, "the token", f.acquire("b", "lease").Fence().Token, old.Fence().Token+lostTokens+1)
}
