package cluster

import (
	"fmt"
	"testing"

	"github.com/hashicorp/raft"
)

// restoredFleet returns once node c, which had the start of the log, has taken
// the leader's marker and an entry after it.
func restoredFleet(t *testing.T) (*fleet, raft.SnapshotMeta) {
	f := directFleet(t, manualElections)
	f.head("c")
	f.kill("c")
	for i := range 3 {
		f.append("a", note(fmt.Sprint(i)))
	}
	leader := f.node("a").raft
	settings := leader.ReloadableConfig()
	settings.TrailingLogs = 0
	f.must(leader.ReloadConfig(settings))
	f.must(leader.Snapshot().Error())
	f.append("a", note("past the marker"))
	f.start("c")
	f.head("c")
	marker := f.node("a").folder.marker()
	f.await("node c has a log past the marker", func() bool { return f.node("c").raft.AppliedIndex() > marker.Index })
	wantEqual(t, "the marker of node c", f.node("c").folder.marker().Index, marker.Index)
	return f, marker
}

func headerOf(n *Node) raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(n.id), Addr: []byte(n.transport.LocalAddr())}
}

func TestRestoredNodeKeepsNoEntryThatTheLeaderDidNotCheck(t *testing.T) {
	t.Parallel()
	f, marker := restoredFleet(t)
	first, err := f.node("c").folder.FirstIndex()
	f.must(err)
	wantEqual(t, "the first entry", first, marker.Index+1)

	// A crash may come between the marker and the deletion.
	f.must(f.node("c").folder.StoreLog(&raft.Log{Index: 2, Term: 1}))
	f.kill("c")
	first, err = f.start("c").folder.FirstIndex()
	f.must(err)
	wantEqual(t, "the first entry after a restart", first, marker.Index+1)
}

func TestRestoredNodeTakesItsFirstEntriesTwice(t *testing.T) {
	t.Parallel()
	f, marker := restoredFleet(t)
	a, entry := f.node("a"), new(raft.Log)
	f.must(a.folder.GetLog(marker.Index+1, entry))
	response, err := f.node("c").transport.handleAppendEntries(f.ctx, a.id, &raft.AppendEntriesRequest{
		RPCHeader: headerOf(a), Term: a.raft.CurrentTerm(),
		PrevLogEntry: marker.Index, PrevLogTerm: marker.Term, Entries: []*raft.Log{entry},
	})
	f.must(err)
	wantEqual(t, "the success of a request whose answer was lost", response.Success, true)
}

func TestOlderMarkerTakesNoNodeBack(t *testing.T) {
	t.Parallel()
	f, marker := restoredFleet(t)
	a, c := f.node("a"), f.node("c")
	applied := c.raft.AppliedIndex()
	response, err := c.transport.handleInstallSnapshot(f.ctx, a.id, &raft.InstallSnapshotRequest{
		RPCHeader: headerOf(a), SnapshotVersion: marker.Version, Term: a.raft.CurrentTerm(),
		LastLogIndex: marker.Index - 1, LastLogTerm: marker.Term,
		Configuration: raft.EncodeConfiguration(marker.Configuration), ConfigurationIndex: marker.ConfigurationIndex,
	})
	f.must(err)
	wantEqual(t, "the success", response.Success, true)
	wantEqual(t, "the applied index", c.raft.AppliedIndex(), applied)
	f.append("c", note("more"))
	wantEqual(t, "the number of events", len(f.commonLog()), 5)
}
