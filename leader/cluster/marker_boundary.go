package cluster

import (
	"errors"

	"github.com/hashicorp/raft"
)

// A marker that came from the leader may overlap or contradict this node's log.
// Raft leaves it to the stores to make the two agree.

// dropSuperseded deletes the entries up to the marker unless they lead up to it.
// Some may be a deposed leader's, and raft would send them on as committed.
func (f *folder) dropSuperseded() error {
	marker := f.marker()
	return f.disk.write(0, func() error {
		first, err := f.FirstIndex()
		if err != nil || first == 0 || first > marker.Index {
			return err
		}
		var marked raft.Log
		err = f.GetLog(marker.Index, &marked)
		if errors.Is(err, raft.ErrLogNotFound) || err == nil && marked.Term != marker.Term {
			return f.DeleteRange(first, marker.Index)
		}
		return err
	})
}

// pastMarker cuts from a request what the marker covers, which is committed and
// so matches every leader's log. Raft would look for it in the log, and refuse
// both the request and all that the leader tries next.
func pastMarker(request raft.AppendEntriesRequest, marked uint64) *raft.AppendEntriesRequest {
	if request.PrevLogEntry <= marked {
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
		for len(request.Entries) > 0 && request.Entries[0].Index <= marked {
			request.Entries = request.Entries[1:]
		}
	}
	return &request
}
