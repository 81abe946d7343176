package cluster

import (
	"testing"
	"time"
)

func TestFormerLeaderIsSilentOnlySinceAMajorityLastHeardIt(t *testing.T) {
	t.Parallel()
	f := directFleet(t, manualElections)
	f.commonLog()
	former := f.node("a").id
	cutOffLongAgo := func(name string) {
		wire := f.node(name).transport
		wire.mu.Lock()
		defer wire.mu.Unlock()
		wire.heard[former] = time.Now().Add(-time.Hour)
	}
	f.kill("a")
	cutOffLongAgo("b")
	f.elect("b")
	f.head("c")
	l := f.node("b").leaderState.Load()
	l.backdatePredecessor(f.ctx)
	if !l.isAlive(former) {
		t.Fatal("the former leader's leases are free, though node c has only just let it keep them")
	}

	cutOffLongAgo("b")
	cutOffLongAgo("c")
	l.backdatePredecessor(f.ctx)
	if l.isAlive(former) {
		t.Fatal("the former leader keeps its leases, though nobody has heard it for an hour")
	}
}
