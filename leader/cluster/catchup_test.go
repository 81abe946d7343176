package cluster

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

// load requests jobs until it is stopped, and returns how many.
func (f *fleet) load(app *testApp) (stop func() int) {
	ctx, cancel := context.WithCancel(f.ctx)
	var running sync.WaitGroup
	count := 0
	running.Go(func() {
		for sleep(ctx, nil, 30*time.Millisecond) {
			job := fmt.Sprint("job-", count)
			if _, err := app.Execute(f.ctx, dcb.Raise(requested{job}), dcb.WithKey(idempotency.NewKey("job", job))); err == nil {
				count++
			}
		}
	})
	stop = func() int {
		cancel()
		running.Wait()
		return count
	}
	f.Cleanup(func() { stop() })
	return stop
}

// awaitCompaction waits until the nodes' raft logs have lost the entry after index.
func (f *fleet) awaitCompaction(index uint64, names ...string) {
	f.Helper()
	for _, name := range names {
		f.await("the raft log is compacted", func() bool {
			first, err := f.node(name).folder.FirstIndex()
			f.must(err)
			return first > index+1
		})
	}
}

func (f *fleet) wantAllCounted(jobs int, apps ...*testApp) {
	f.Helper()
	for _, app := range apps {
		app.awaitEchoed(jobs)
		state, err := app.counts.Latest(f.ctx)
		f.must(err)
		wantEqual(f, "the read model", state, counts{jobs, jobs, jobs})
	}
	f.commonLog()
}

func TestNodeBehindTheCompactedLogCatchesUpUnderItsReaders(t *testing.T) {
	t.Parallel()
	f := startFleet(t, compactAfter(32))
	a, c := f.deploy("a", deployment{}), f.deploy("c", deployment{holdNoLeases: true})
	stop := f.load(a)
	c.awaitEchoed(3)
	f.isolate("c")
	f.awaitCompaction(f.node(f.leader("a", "b")).raft.LastIndex()+spareEntries, "a", "b")
	if copies, _ := filepath.Glob(filepath.Join(f.root, "*", copyPattern)); len(copies) > 0 {
		t.Errorf("compaction made %q", copies)
	}

	missed, _ := a.counts.State()
	f.network.heal()
	seen := 0
	f.await("node c has what it missed", func() bool {
		log := f.log("c")
		if len(log) < seen || log[len(log)-1].Position != dcb.Position(len(log)) {
			t.Fatalf("a reader saw %d events after %d, the last at %d", len(log), seen, log[len(log)-1].Position)
		}
		seen = len(log)
		return countTypes(log)["Echoed"] >= missed.Echoed
	})
	c.awaitEchoed(missed.Echoed + 5)
	f.wantAllCounted(stop(), a, c)
}

func TestWipedNodeJoinsAnewUnderLoad(t *testing.T) {
	t.Parallel()
	f := startFleet(t, compactAfter(32))
	a := f.deploy("a", deployment{})
	stop := f.load(a)
	f.awaitCompaction(1, "a", "b")
	former, cluster := f.node("c").id, f.status("c").ID

	f.wipe("c")
	f.start("c") // with Bootstrap still set
	c := f.deploy("c", deployment{})
	f.awaitVoters(3)
	if _, member := f.node("a").member(former); member || f.node("c").id == former {
		t.Errorf("the wiped node is still member %s", former)
	}
	wantEqual(t, "the cluster", f.status("c").ID, cluster)

	f.kill("b") // from here on the new node's vote is needed
	before, _ := a.counts.State()
	c.awaitEchoed(before.Echoed + 5)
	f.wantAllCounted(stop(), a, c)
}

func TestFileBehindItsMarkerIsRestoredFirst(t *testing.T) {
	t.Parallel()
	f := startFleet(t, compactAfter(16))
	for i := 0; f.node("c").folder.marker().Index == 0; i++ {
		f.append("c", note(fmt.Sprint(i)))
	}
	want := f.commonLog()
	lose := func() {
		f.kill("c")
		f.must(os.Remove(filepath.Join(f.dir("c"), eventsFile)))
	}
	lose()
	f.start("c")
	wantEqual(t, "the log straight after Open", f.log("c"), want)

	lose()
	f.kill("a")
	f.kill("b")
	f.start("c")
	f.await("the node says what it lacks", func() bool { return f.node("c").diskProblem() != nil })
	wantError(t, f.node("c").diskProblem(), nil, "older than the raft log")
	f.start("a")
	want = append(want, f.append("c", note("more")).Events...)
	wantEqual(t, "the log", f.commonLog(), want)
}

func TestFileThatSomethingElseWroteToIsRefused(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	stored := f.append("c", note("ours"))
	f.close("c")
	path := filepath.Join(f.dir("c"), eventsFile)
	db, err := sql.Open("sqlite3", path)
	f.must(err)
	_, err = db.Exec("INSERT INTO events SELECT position + 1, type, x'00', header, data FROM events")
	f.must(err)
	f.must(db.Close())

	_, err = f.open("c")
	wantError(t, err, nil, "something other than the cluster", "delete the file")
	f.must(os.Remove(path))
	f.start("c")
	wantEqual(t, "the log", f.commonLog(), stored.Events)
}
