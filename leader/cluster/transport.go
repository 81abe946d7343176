package cluster

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

// A transport carries raft's messages over the node's one port. Unlike raft's
// own it knows who is speaking, limits sizes, passes commits on at once (see
// announceCommit), and falls silent while the disk is in trouble, so that a
// healthy node takes the lead.
type transport struct {
	node      *Node
	inbox     chan raft.RPC  // read by raft's main loop
	heartbeat func(raft.RPC) // bypasses that loop; raft sets it as it starts

	mu        sync.Mutex // guards the rest, and each follower
	followers map[raft.ServerID]*follower
	heard     map[raft.ServerID]time.Time // the last message from each node
}

var (
	_ raft.Transport   = (*transport)(nil)
	_ raft.WithPreVote = (*transport)(nil)
)

func newTransport(n *Node) *transport {
	return &transport{
		node:      n,
		inbox:     make(chan raft.RPC),
		followers: map[raft.ServerID]*follower{},
		heard:     map[raft.ServerID]time.Time{},
	}
}

func (t *transport) Consumer() <-chan raft.RPC                 { return t.inbox }
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) { t.heartbeat = handle }
func (t *transport) DecodePeer(peer []byte) raft.ServerAddress { return raft.ServerAddress(peer) }

func (t *transport) EncodePeer(_ raft.ServerID, address raft.ServerAddress) []byte {
	return []byte(address)
}

func (t *transport) LocalAddr() raft.ServerAddress {
	return raft.ServerAddress(t.node.config.Peers[t.node.config.Node])
}

func (t *transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t *transport) RequestVote(
	id raft.ServerID, address raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	return send(t, voteRoute, raft.Server{ID: id, Address: address}, request, response, 0)
}

func (t *transport) RequestPreVote(
	id raft.ServerID, address raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	return send(t, preVoteRoute, raft.Server{ID: id, Address: address}, request, response, 0)
}

func (t *transport) TimeoutNow(
	id raft.ServerID, address raft.ServerAddress, request *raft.TimeoutNowRequest, response *raft.TimeoutNowResponse,
) error {
	return send(t, timeoutNowRoute, raft.Server{ID: id, Address: address}, request, response, 0)
}

func (t *transport) AppendEntries(
	id raft.ServerID, address raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	to := raft.Server{ID: id, Address: address}
	if isHeartbeat(request) {
		return send(t, appendRoute, to, request, response, 0)
	}
	for _, part := range split(*request) {
		err := t.retryWhileLeading(id, request.Term, func() error {
			return send(t, appendRoute, to, &part, response, sizeOf(part.Entries))
		})
		if err != nil || !response.Success {
			return err
		}
		t.acknowledged(to, part)
	}
	return nil
}

// InstallSnapshot sends only the marker. The follower fetches the file before
// it answers, which takes as long as it takes.
func (t *transport) InstallSnapshot(
	id raft.ServerID, address raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, _ io.Reader,
) error {
	n := t.node
	return t.retryWhileLeading(id, request.Term, func() (err error) {
		t.recordProgress(id, request.LastLogIndex)
		ctx, cancel := context.WithCancel(n.raftTasks.ctx)
		defer cancel()
		n.raftTasks.spawn(func() {
			defer cancel()
			for sleep(ctx, nil, n.config.expiry()) && t.replicatesTo(id, request.Term) && t.isResponsive(id) {
				t.recordProgress(id, request.LastLogIndex)
			}
		})
		*response, err = snapshotRoute.Call(ctx, n.client, peerOf(raft.Server{ID: id, Address: address}), request)
		return err
	})
}

// retryWhileLeading repeats a message for as long as it is of use. Raft would back off for
// up to ten seconds, and leave a node that has come back waiting that long.
func (t *transport) retryWhileLeading(id raft.ServerID, term uint64, try func() error) error {
	<-t.node.raftStarted
	for {
		err := try()
		if err == nil {
			return nil
		}
		running := sleep(t.node.raftTasks.ctx, nil, t.node.config.keepaliveInterval())
		if !running || !t.replicatesTo(id, term) {
			return err
		}
	}
}

func (t *transport) replicatesTo(id raft.ServerID, term uint64) bool {
	_, member := t.node.member(id)
	return member && t.node.leadsIn(term)
}

func send[Q, A any](t *transport, r rpc.Route[Q, A], to raft.Server, request Q, response *A, size int) (err error) {
	n := t.node
	if err := n.diskProblem(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(n.raftTasks.ctx, n.config.expiry()+transferTime(size))
	defer cancel()
	*response, err = r.Call(ctx, n.client, peerOf(to), request)
	if err == nil {
		t.markHeard(to.ID)
	}
	return err
}

func (t *transport) markHeard(id raft.ServerID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.heard[id] = time.Now()
}

func (t *transport) lastHeard(id raft.ServerID) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.heard[id]
}

func (t *transport) isResponsive(id raft.ServerID) bool {
	return time.Since(t.lastHeard(id)) < t.node.config.Timeout
}
