package cluster

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/ops"
)

func TestFreeLeaseGoesToTheLeaderAndOutlastsItsLead(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	held := f.acquire("b", "lease")
	longestWaiting := f.acquireAsync("c", "lease", false)
	f.awaitClaims("c", 1)
	leaders := f.acquireAsync("a", "lease", false)
	f.awaitClaims("a", 1)
	f.awaitKeepalives(3)
	if isClosed(held.Lost()) {
		t.Fatal("the lease was taken from a live holder")
	}

	held.Release()
	held = receive(f, "the leader gets the lease", leaders)
	f.commonLog()
	f.elect("c")
	f.awaitKeepalives(5)
	if isClosed(held.Lost()) || len(longestWaiting) > 0 {
		t.Fatal("the lease followed the lead, and interrupted its holder")
	}
}

func TestSpreadLeasesAreSharedEvenly(t *testing.T) {
	t.Parallel()
	f := newFleet(t, manualElections)
	for _, name := range f.names() {
		f.start(name)
		for partition := range 6 {
			f.acquireAsync(name, fmt.Sprint("partition-", partition), true)
		}
		f.awaitClaims(name, 6)
	}
	f.electFirstLeader()
	shares := func() map[string]int {
		held := map[string]int{}
		f.await("every partition runs", func() bool {
			clear(held)
			total := 0
			for _, lease := range f.status("b").Leases {
				if f.node(lease.Node) != nil {
					held[lease.Node]++
					total++
				}
			}
			return total == 6
		})
		return held
	}
	wantEqual(t, "the shares", shares(), map[string]int{"a": 2, "b": 2, "c": 2})
	f.close("c")
	wantEqual(t, "the shares without c", shares(), map[string]int{"a": 3, "b": 3})
}

func TestHolderThatIsCutOffLosesItsLease(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	holder := f.follower()
	held := f.acquire(holder, "lease")
	next := f.acquireAsync(f.others(holder)[0], "lease", false)
	f.isolate(holder)
	receive(f, "the holder gives up", held.Lost())
	if taken := receive(f, "the lease moves", next); taken.Fence().Token <= held.Fence().Token {
		t.Errorf("token %d follows %d", taken.Fence().Token, held.Fence().Token)
	}
	wantError(t, held.Report(f.ctx, []byte("late")), dcb.ErrFenced)
}

func TestReportsReachEveryNodeOutsideTheLog(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	// Together they are more than one message carries.
	var leases []leader.Lease
	var want []leader.Holder
	for i := range 20 {
		leases = append(leases, f.acquire("b", fmt.Sprintf("lease-%02d", i)))
		want = append(want, leader.Holder{
			Lease: leases[i].Fence().Lease, Instance: "b", Token: 1, Report: slices.Repeat([]byte{byte(i)}, leader.MaxReportBytes),
		})
	}
	last := f.node("a").raft.LastIndex()
	for i, lease := range leases {
		f.must(lease.Report(f.ctx, []byte("outdated")))
		f.must(lease.Report(f.ctx, want[i].Report))
	}
	awaitHolders := func() {
		for _, name := range f.running() {
			f.await(name+" has the reports", func() bool {
				holders, err := f.node(name).Holders(f.ctx)
				f.must(err)
				return slices.EqualFunc(holders, want, func(a, b leader.Holder) bool {
					return a.Lease == b.Lease && a.Instance == b.Instance && a.Token == b.Token && string(a.Report) == string(b.Report)
				})
			})
		}
	}
	awaitHolders()
	wantEqual(t, "the last index", f.node("a").raft.LastIndex(), last)

	f.close("a")
	f.start("a")
	awaitHolders()
}

func TestRestartedNodeDoesNotKeepItsOldLease(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	f.acquire("b", "lease")
	f.kill("b")
	f.start("b")
	f.await("the lease is free", func() bool { return f.holder("a", "lease") == "" })
	f.acquire("b", "lease")
	wantEqual(t, "the leases", f.status("b").Leases, []ops.ClusterLease{{Name: "lease", Node: "b", Instance: "b", Token: 2}})

	for _, bad := range []leader.Candidate{
		{Instance: "b"}, {Lease: "lease"}, {Lease: "a\x00", Instance: "b"}, {Lease: "lease", Instance: "\xff"},
	} {
		_, err := f.node("b").Acquire(context.Background(), bad)
		wantError(t, err, dcb.ErrInvalid)
	}
}
