package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/ops"
)

func TestPausedHolderIsFencedWhenItResumes(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	paused := f.leader()
	var first sync.Once
	entered, cancelled, resume, late := make(chan struct{}), make(chan struct{}), make(chan struct{}), make(chan error, 1)
	app := f.deploy(paused, deployment{handle: func(ctx context.Context, finish func(context.Context) error) error {
		first.Do(func() {
			close(entered)
			<-ctx.Done()
			close(cancelled)
			sleep(f.ctx, resume, hangTimeout)
			late <- finish(context.WithoutCancel(ctx))
		})
		return errors.New("only the first call matters")
	}})
	app.request("job")
	receive(f, "the handler runs", entered)

	f.isolate(paused)
	receive(f, "the handler of the node that is cut off is cancelled", cancelled)
	successor := f.deploy(f.others(paused)[0], deployment{})
	successor.awaitEchoed(1)
	f.network.heal()
	f.head(paused)
	close(resume)

	wantError(t, receive(f, "the old holder writes", late), dcb.ErrFenced)
	wantEqual(t, "the events", countTypes(f.commonLog()), map[string]int{"Requested": 1, "Done": 1, "Echoed": 1})
}

// unreadableBookmarks breaks when it is granted the policy's lease.
type unreadableBookmarks struct {
	*Node
	elected, repaired atomic.Bool
}

func (u *unreadableBookmarks) Acquire(ctx context.Context, candidate leader.Candidate) (leader.Lease, error) {
	lease, err := u.Node.Acquire(ctx, candidate)
	if err == nil && candidate.Lease == "Echo" {
		u.elected.Store(true)
	}
	return lease, err
}

func (u *unreadableBookmarks) Bookmarks(ctx context.Context) (map[string]dcb.Position, error) {
	if u.elected.Load() && !u.repaired.Load() {
		return nil, errors.New("the bookmarks are unreadable")
	}
	return u.Node.Bookmarks(ctx)
}

func TestHalfStartedSuccessorSaysSoAndRetries(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	old := f.leader()
	target, watcher := f.others(old)[0], f.others(old)[1]
	first := f.deploy(old, deployment{})
	first.request("one")
	first.awaitEchoed(1)

	backend := &unreadableBookmarks{Node: f.node(target)}
	f.deploy(target, deployment{backend: backend})
	observer := f.deploy(watcher, deployment{holdNoLeases: true})
	f.kill(old)
	first.abort()
	_, err := observer.Execute(f.ctx, dcb.Raise(done{Job: "two"}))
	f.must(err)

	f.await("a third node's status shows the failure", func() bool {
		statuses, err := observer.Statuses(f.ctx)
		f.must(err)
		return slices.ContainsFunc(statuses, func(s ops.Status) bool {
			return s.Name == "Echo" && s.Holder == target && s.State == ops.StateFailing &&
				s.LastFailure != nil && strings.Contains(s.LastFailure.Error, "unreadable")
		})
	})
	backend.repaired.Store(true)
	observer.awaitEchoed(2)
	wantEqual(t, "the events", countTypes(f.commonLog()), map[string]int{"Requested": 1, "Done": 2, "Echoed": 2})
}

func TestReturningHolderResumesFromTheStoredBookmark(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	var seenByA sync.Map
	a := f.deploy("a", deployment{reacted: func(job string) { seenByA.Store(job, true) }})
	a.request("first")
	a.awaitEchoed(1)

	b := f.deploy("b", deployment{})
	f.isolate("a")
	b.request("second")
	b.awaitEchoed(2)

	f.network.heal()
	f.head("a")
	f.isolate("b")
	a.request("third")
	a.awaitEchoed(3)
	f.network.heal()

	if _, again := seenByA.Load("second"); again {
		t.Error("the first holder reacted to an event that the second had dealt with")
	}
	var echoes []echoed
	for _, record := range f.commonLog() {
		if record.Type == "Echoed" {
			event, err := dcb.Decode[echoed](record)
			f.must(err)
			echoes = append(echoes, event.Data)
		}
	}
	wantEqual(t, "the reactions", echoes, []echoed{{"first", "a"}, {"second", "b"}, {"third", "a"}})
}

// Elections are manual, so waiting for an election or an expiry would outlast the test's patience.
func TestGracefulStopHandsOverWithoutATimeout(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	held := f.acquire("a", "lease")
	next := f.acquireAsync("b", "lease", false)
	f.awaitClaims("b", 1)
	f.awaitKeepalives(2)
	term := f.status("a").Term

	f.close("a")
	receive(f, "the closed node's lease ends", held.Lost())
	if f.node("b").leaderView.Load().leader.ID == "" && f.node("c").leaderView.Load().leader.ID == "" {
		t.Fatal("Close returned before another node led")
	}
	ctx, cancel := context.WithTimeout(f.ctx, f.node("b").config.ElectionTimeout)
	defer cancel()
	select {
	case lease := <-next:
		wantEqual(t, "the token", lease.Fence().Token, held.Fence().Token+1)
	case <-ctx.Done():
		t.Fatal("the lease was left to expire")
	}
	wantEqual(t, "the term", f.status("b").Term, term+1)
}

func TestHandedOverProcessorStaysWhereItWent(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	a := f.deploy("a", deployment{})
	a.request("first")
	a.awaitEchoed(1)
	f.deploy("b", deployment{})
	f.awaitClaims("b", 2)

	f.must(a.Instruct(f.ctx, ops.Instruction{Action: ops.HandOver, Processor: "Work", By: "operator"}))
	f.await("the lease has moved", func() bool { return f.holder("a", "Work") == "b" })
	f.awaitClaims("a", 2)
	f.awaitKeepalives(5)
	wantEqual(t, "the leases", f.status("c").Leases, []ops.ClusterLease{
		{Name: "Echo", Node: "a", Instance: "a", Token: 1},
		{Name: "Work", Node: "b", Instance: "b", Token: 2},
	})
}

func TestIdleClusterWritesNothing(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	apps := f.deployAll()
	apps["b"].request("job")
	apps["b"].awaitEchoed(1)
	// A processor may still note in its bookmark what it has just done.
	var last uint64
	f.await("the log comes to rest", func() bool {
		last = f.node("a").raft.LastIndex()
		f.awaitKeepalives(15)
		return f.node("a").raft.LastIndex() == last
	})
	for name, app := range apps {
		f.head(name)
		_, err := app.Statuses(f.ctx)
		f.must(err)
		f.awaitKeepalives(5)
	}
	wantEqual(t, "the last index", f.node("a").raft.LastIndex(), last)
}
