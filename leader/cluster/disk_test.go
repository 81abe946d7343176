package cluster

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/hashicorp/raft"
)

// logDisks makes the writes to the nodes' raft logs hang or fail.
type logDisks struct {
	states  sync.Map // node name to error
	changed signal
}

var errHang = errors.New("hang")

type faultyLog struct {
	raft.LogStore
	disks *logDisks
	node  string
}

func (d *logDisks) option(c *Config, s *environment) {
	node := c.Node
	s.wrapLog = func(log raft.LogStore) raft.LogStore { return faultyLog{log, d, node} }
}

// damage returns the repair, which also happens before the fleet stops.
func (d *logDisks) damage(t testing.TB, node string, how error) (repair func()) {
	d.states.Store(node, how)
	repair = func() {
		d.states.Delete(node)
		d.changed.notify()
	}
	t.Cleanup(repair)
	return repair
}

func (l faultyLog) StoreLogs(entries []*raft.Log) error {
	var failure error
	_ = l.disks.changed.until(context.Background(), func() bool {
		state, _ := l.disks.states.Load(l.node)
		failure, _ = state.(error)
		return !errors.Is(failure, errHang)
	})
	if failure != nil {
		return failure
	}
	return l.LogStore.StoreLogs(entries)
}

// lockEvents keeps the node from writing to its events file.
func (f *fleet) lockEvents(name string) (unlock func()) {
	f.Helper()
	db, err := sql.Open("sqlite3", filepath.Join(f.dir(name), eventsFile)+"?_txlock=immediate&_busy_timeout=60000")
	f.must(err)
	tx, err := db.Begin()
	f.must(err)
	unlock = func() {
		_ = tx.Rollback()
		db.Close()
	}
	f.Cleanup(unlock)
	return unlock
}

func TestLeaderWithBadDiskStepsDownAndRecovers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		damage func(*fleet, *logDisks, string) func()
		says   string
	}{
		"raft log hangs": {
			func(f *fleet, d *logDisks, node string) func() { return d.damage(f, node, errHang) },
			"raft.db does not return",
		},
		"raft log fails": {
			func(f *fleet, d *logDisks, node string) func() { return d.damage(f, node, errors.New("disk full")) },
			"raft.db: disk full",
		},
		"events hang": {
			func(f *fleet, _ *logDisks, node string) func() { return f.lockEvents(node) },
			"events.db",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			disks := &logDisks{}
			f := startFleet(t, disks.option)
			apps := f.deployAll()
			sick := f.leader()
			f.await("the processors run", func() bool { return f.holder(sick, "Work") != "" })
			repair := c.damage(f, disks, sick)

			ctx, cancel := context.WithTimeout(f.ctx, 300*time.Millisecond)
			defer cancel()
			_, err := f.node(sick).Append(ctx, keyed("in doubt"))
			wantError(t, err, context.DeadlineExceeded)

			healthy := f.others(sick)
			requested := apps[healthy[0]].request("job")
			f.await("the node reports its disk", func() bool { return f.node(sick).diskProblem() != nil })
			wantError(t, errors.New(f.status(sick).Problem), nil, "paused", c.says)
			f.leader(healthy...)
			apps[healthy[1]].awaitDone(1)
			_, err = f.node(sick).Head(ctx)
			wantError(t, err, dcb.ErrUnavailable, "paused")

			repair()
			f.append(sick, keyed("in doubt"))
			apps[sick].awaitDone(1)
			wantEqual(t, "the request on the repaired node", f.log(sick)[requested.Position-1], requested.Events[0])
			apps[sick].awaitEchoed(1)
			wantEqual(t, "the events", countTypes(f.commonLog()), map[string]int{"Noted": 1, "Requested": 1, "Done": 1, "Echoed": 1})
		})
	}
}

func TestNodePausesAtAnEntryOfANewerFormat(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	newer := encodeEntry(eventlog.WriteID{}, nil, nil)
	newer[0]++
	_, err := askLeader(f.ctx, f.node("b"), writeRoute, nil, newer, 0)
	wantError(t, err, nil, "format 2", "upgrade")
	before := f.append("b", note("the leader refused it, so all is well"))

	f.node("a").raft.Apply(newer, 0) // as a newer leader would
	f.await("the node reports it", func() bool { return f.node("a").diskProblem() != nil })
	ctx, cancel := context.WithTimeout(f.ctx, 300*time.Millisecond)
	defer cancel()
	_, err = f.node("a").Append(ctx, note("behind it"))
	wantError(t, err, nil, "format 2", "upgrade this node")
	wantEqual(t, "the log", f.log("a"), before.Events)
	f.campaign("a") // without an election the leader would hold on to that write for long
}
