package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

func (f *fleet) awaitProblem(name, text string) {
	f.Helper()
	f.await(name+" says "+text, func() bool { return strings.Contains(f.status(name).Problem, text) })
}

func TestFoundingNeedsBootstrapAndEveryPeer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, noBootstrap)
	for _, name := range f.names() {
		f.start(name)
	}
	f.awaitProblem("a", "start one node with its bootstrap option")

	bootstrap := func(c *Config, _ *environment) { c.Bootstrap = true }
	f.close("c")
	f.close("b")
	f.start("b", bootstrap)
	f.awaitProblem("b", "until every peer answers: node c")
	f.start("c")
	f.awaitVoters(3)
	stored, cluster := f.append("c", note("first")), f.status("c").ID

	for _, name := range f.names() {
		f.close(name)
	}
	for _, name := range f.names() {
		f.start(name, bootstrap)
	}
	wantEqual(t, "the log after a start with Bootstrap", f.commonLog(), stored.Events)
	wantEqual(t, "the cluster", f.status("a").ID, cluster)
}

func TestWipedMajorityFoundsNoSecondCluster(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	stored := f.append("c", note("history"))
	f.wipe("a")
	f.wipe("b")
	f.kill("c")
	f.start("a")
	f.start("b")
	f.awaitProblem("a", "until every peer answers: node c")
	f.start("c")
	f.awaitProblem("a", "a cluster that has no leader")
	f.awaitProblem("b", "a cluster that has no leader")

	// The survivor must not take the wiped nodes for its old voters.
	ctx, cancel := context.WithTimeout(f.ctx, 4*f.node("c").config.ElectionTimeout)
	defer cancel()
	_, err := f.node("c").Head(ctx)
	wantError(t, err, dcb.ErrUnavailable)
	wantEqual(t, "the clusters of the wiped nodes", f.status("a").ID+f.status("b").ID, "")
	wantEqual(t, "the survivor's log", f.log("c"), stored.Events)
}

func TestNewMemberVotesOnlyOnceCaughtUp(t *testing.T) {
	t.Parallel()
	disks := &logDisks{}
	f := startFleet(t, manualElections, disks.option)
	f.append("a", note("one"))
	f.append("a", note("two"))

	f.peers["d"] = "127.0.0.1:7004" // the others keep their lists
	repair := disks.damage(t, "d", errHang)
	f.start("d", noBootstrap)
	f.awaitKeepalives(5)
	wantEqual(t, "the members", f.status("a").Members, []ops.ClusterMember{
		{Name: "a", Address: f.peers["a"], Voter: true, Reachable: true},
		{Name: "b", Address: f.peers["b"], Voter: true, Reachable: true},
		{Name: "c", Address: f.peers["c"], Voter: true, Reachable: true},
		{Name: "d", Address: f.peers["d"], Reachable: true, Lag: 2},
	})
	repair()
	f.awaitVoters(4)
	wantEqual(t, "the number of events", len(f.commonLog()), 2)

	f.close("b")
	delete(f.peers, "d")
	f.start("b") // with a list that is out of date
	f.head("b")
}

func TestNodeIsReplacedAtAnotherAddress(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	stored := f.append("a", note("before"))
	f.wipe("c")
	f.peers["c"] = "127.0.0.1:7013"
	f.start("c")
	f.awaitVoters(3)
	wantEqual(t, "the address", f.status("b").Members[2].Address, f.peers["c"])
	wantEqual(t, "the log", f.commonLog(), stored.Events)
}

func TestAllNodesMoveWithTheirFolders(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	stored := f.append("a", note("before"))
	for _, name := range f.names() {
		f.close(name)
		f.peers[name] = strings.Replace(f.peers[name], ":7", ":8", 1)
	}
	for _, name := range f.names() {
		f.start(name)
	}
	wantEqual(t, "the log", f.commonLog(), stored.Events)
}

func TestRemoveMember(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	b := f.node("b")
	wantError(t, b.RemoveMember(f.ctx, "x"), dcb.ErrInvalid, `no member "x"`, `["a" "b" "c"]`)
	f.close("c")
	wantError(t, b.RemoveMember(f.ctx, "a"), dcb.ErrRejected, "only 1 of the 2 other voters are up")
	f.start("c")
	f.awaitVoters(3)

	f.acquire("a", "lease")
	next := f.acquireAsync("b", "lease", false)
	f.must(b.RemoveMember(f.ctx, "a")) // the leader
	receive(f, "the removed node's lease moves", next)
	f.awaitProblem("a", "was removed")
	ctx, cancel := context.WithTimeout(f.ctx, 100*time.Millisecond)
	defer cancel()
	_, err := f.node("a").Append(ctx, note("from outside"))
	if !errors.Is(err, dcb.ErrUnavailable) && !errors.Is(err, dcb.ErrOutcomeUnknown) {
		t.Fatalf("the removed node's append gave %v", err)
	}
	f.close("a")
	_, err = f.open("a")
	wantError(t, err, nil, "was removed", "empty folder")

	f.must(f.node("c").RemoveMember(f.ctx, "c")) // itself
	f.close("c")
	wantError(t, b.RemoveMember(f.ctx, "b"), dcb.ErrRejected, "the only voter")
	wantEqual(t, "the position of the first event", f.append("b", note("alone")).Position, 1)
	members := f.status("b").Members
	if !slices.EqualFunc(members, []string{"b"}, func(m ops.ClusterMember, name string) bool { return m.Name == name }) {
		t.Errorf("the members are %+v", members)
	}
}
