package cluster

import (
	"time"

	"github.com/hashicorp/raft"
)

func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0
}

func sizeOf(entries []*raft.Log) int {
	size := 0
	for _, entry := range entries {
		size += len(entry.Data)
	}
	return size
}

// split cuts a request into parts that each hold one entry or batchBytes.
func split(request raft.AppendEntriesRequest) []raft.AppendEntriesRequest {
	var parts []raft.AppendEntriesRequest
	for entries := request.Entries; len(entries) > 0 || parts == nil; {
		count := min(1, len(entries))
		for count < len(entries) && sizeOf(entries[:count+1]) <= batchBytes {
			count++
		}
		part := request
		part.Entries, entries = entries[:count], entries[count:]
		request = following(part)
		// What the follower holds beyond this part may be an old leader's.
		part.LeaderCommitIndex = min(part.LeaderCommitIndex, request.PrevLogEntry)
		parts = append(parts, part)
	}
	return parts
}

// following returns the empty request that would come next.
func following(request raft.AppendEntriesRequest) raft.AppendEntriesRequest {
	if count := len(request.Entries); count > 0 {
		last := request.Entries[count-1]
		request.PrevLogEntry, request.PrevLogTerm = last.Index, last.Term
	}
	request.Entries = nil
	return request
}

// A follower is what a leader knows of one node's log.
type follower struct {
	server raft.Server
	// next is an empty request that follows all that the node has acknowledged,
	// with the commit index that it was last told.
	next       raft.AppendEntriesRequest
	announcing bool // next is on its way
	// At needsAt, the node still needed the entries after needsAfter. Compaction spares those.
	needsAfter uint64
	needsAt    time.Time
}

func (t *transport) follower(id raft.ServerID) *follower {
	if t.followers[id] == nil {
		t.followers[id] = &follower{}
	}
	return t.followers[id]
}

func (t *transport) recordProgress(id raft.ServerID, after uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.follower(id)
	f.needsAfter, f.needsAt = after, time.Now()
}

// someoneNeeds reports whether a follower that is making progress has yet to get past index.
func (t *transport) someoneNeeds(index uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	config := t.node.config
	for id, f := range t.followers {
		if f.needsAfter <= index && time.Since(f.needsAt) < config.Timeout && time.Since(t.heard[id]) < config.expiry() {
			return true
		}
	}
	return false
}

func (t *transport) acknowledged(by raft.Server, request raft.AppendEntriesRequest) {
	t.mu.Lock()
	f := t.follower(by.ID)
	told := f.next.LeaderCommitIndex
	f.server, f.next = by, following(request)
	f.next.LeaderCommitIndex = max(told, request.LeaderCommitIndex)
	f.needsAfter, f.needsAt = f.next.PrevLogEntry, time.Now()
	t.mu.Unlock()
	t.announceCommit()
}

// announceCommit tells the followers of a commit now, with the message that raft
// would send at its next CommitTimeout. Their reads and writes wait for it.
func (t *transport) announceCommit() {
	<-t.node.raftStarted
	// Read before the term is checked, this is a commit of that term's leader.
	committed := t.node.raft.CommitIndex()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.followers {
		index := min(committed, f.next.PrevLogEntry)
		if f.announcing || index <= f.next.LeaderCommitIndex || !t.node.leadsIn(f.next.Term) {
			continue
		}
		f.next.LeaderCommitIndex = index
		to, request := f.server, f.next
		f.announcing = t.node.raftTasks.spawn(func() {
			_ = send(t, appendRoute, to, &request, new(raft.AppendEntriesResponse), 0) // raft repeats it
			t.mu.Lock()
			f.announcing = false
			t.mu.Unlock()
			t.announceCommit()
		})
	}
}
