package cluster

import (
	"slices"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

func TestAnOperatorsStopSurvivesAFailover(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	old := f.leader()
	target := f.others(old)[0]
	first := f.deploy(old, deployment{})
	first.request("before")
	first.awaitEchoed(1)
	f.must(first.Instruct(f.ctx, ops.Instruction{Action: ops.Stop, Processor: "Work", By: "operator", Reason: "maintenance"}))

	f.kill(old)
	first.abort()
	successor := f.deploy(target, deployment{})
	successor.request("during")
	f.await("the successor has the lease", func() bool { return f.holder(target, "Work") == target })
	// The policy, which was not stopped, shows that the successor is at work.
	_, err := successor.Execute(f.ctx, dcb.Raise(done{Job: "other"}))
	f.must(err)
	successor.awaitEchoed(2)
	f.awaitKeepalives(3)

	statuses, err := successor.Statuses(f.ctx)
	f.must(err)
	status := statuses[slices.IndexFunc(statuses, func(s ops.Status) bool { return s.Name == "Work" })]
	if status.State != ops.StateStopped || status.StoppedBy.Reason != "maintenance" {
		t.Fatalf("the status after the failover is %+v, want it stopped for maintenance", status)
	}
	wantEqual(t, "the events while it is stopped", countTypes(f.log(target)), map[string]int{"Requested": 2, "Done": 2, "Echoed": 2})

	f.must(successor.Instruct(f.ctx, ops.Instruction{Action: ops.Restart, Processor: "Work", By: "operator", Reason: "over"}))
	successor.awaitEchoed(3)
	wantEqual(t, "the events after the restart", countTypes(f.log(target)), map[string]int{"Requested": 2, "Done": 3, "Echoed": 3})
}
