package cluster

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestRaftLogRemembersLittleAndForgetsWhatIsDeleted(t *testing.T) {
	f := newFleet(t)
	config, _ := f.settings("a")
	log, err := openFolder(f.ctx, config)
	f.must(err)
	defer log.Close()
	var entries []*raft.Log
	for index := range uint64(100) {
		entries = append(entries, &raft.Log{Index: index + 1, Term: 1})
	}
	f.must(log.StoreLogs(entries))
	wantEqual(t, "the entries in memory", len(log.recent.entries), recentCount)

	f.must(log.DeleteRange(90, 100))
	f.must(log.StoreLog(&raft.Log{Index: 90, Term: 2}))
	var entry raft.Log
	for index, term := range map[uint64]uint64{1: 1, 89: 1, 90: 2} {
		f.must(log.GetLog(index, &entry))
		wantEqual(t, "the entry", entry, raft.Log{Index: index, Term: term})
	}
	wantError(t, log.GetLog(91, &entry), raft.ErrLogNotFound)

	log.recent.add([]*raft.Log{{Index: 91, Data: make([]byte, recentBytes+1)}})
	wantEqual(t, "the entries in memory after a huge one", len(log.recent.entries), 1)
}
