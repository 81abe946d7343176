package cluster

import (
	"context"
	"errors"
	"strings"

	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

func (t *transport) handleAppendEntries(
	ctx context.Context, from raft.ServerID, request *raft.AppendEntriesRequest,
) (raft.AppendEntriesResponse, error) {
	// A heartbeat overtakes raft's main loop, which may be busy with a large entry,
	// but not if it changes the role or term: that loop would go on in the old role.
	r := t.node.raft
	overtake := request != nil && isHeartbeat(request) && r.State() == raft.Follower && r.CurrentTerm() == request.Term
	if request != nil {
		request = pastMarker(*request, t.node.folder.marker().Index)
	}
	return deliver[raft.AppendEntriesResponse](ctx, t, from, request, overtake)
}

// handleInstallSnapshot restores the file first, so the marker is never ahead of it.
func (t *transport) handleInstallSnapshot(
	ctx context.Context, from raft.ServerID, request *raft.InstallSnapshotRequest,
) (response raft.InstallSnapshotResponse, err error) {
	if n := t.node; n.machine.applied() < n.folder.marker().Index {
		return response, rpc.Refuse("it is already fetching a copy")
	}
	if request != nil && request.LastLogIndex <= t.node.raft.AppliedIndex() {
		// Raft would go back to it, and panic at the entries that it no longer has.
		heard, err := t.handleAppendEntries(ctx, from, &raft.AppendEntriesRequest{RPCHeader: request.RPCHeader, Term: request.Term})
		return raft.InstallSnapshotResponse{RPCHeader: heard.RPCHeader, Term: heard.Term, Success: heard.Success}, err
	}
	if request != nil {
		sender := raft.Server{ID: from, Address: raft.ServerAddress(request.Addr)}
		if err := t.node.fetchCopy(ctx, sender, request.LastLogIndex); err != nil {
			return response, err
		}
	}
	return deliver[raft.InstallSnapshotResponse](ctx, t, from, request, false)
}

func relay[Q, A any](t *transport, _ rpc.Route[*Q, A]) handler[*Q, A] {
	return func(ctx context.Context, from raft.ServerID, request *Q) (A, error) {
		return deliver[A](ctx, t, from, request, false)
	}
}

func deliver[A, Q any](ctx context.Context, t *transport, from raft.ServerID, request *Q, overtake bool) (answer A, err error) {
	if request == nil {
		return answer, rpc.Refuse("the message is empty")
	}
	if err := t.node.folder.disk.problem(); err != nil {
		return answer, rpc.Refusal(err)
	}
	t.markHeard(from)
	responses := make(chan raft.RPCResponse, 1)
	message := raft.RPC{Command: request, Reader: strings.NewReader(""), RespChan: responses}
	if overtake {
		t.heartbeat(message)
	} else {
		select {
		case t.inbox <- message:
		case <-ctx.Done():
		}
	}
	select {
	case response := <-responses:
		// A closing node may have failed to store the term that it answers in.
		if err := errors.Join(response.Error, t.node.raftTasks.ctx.Err()); err != nil {
			return answer, err
		}
		return *response.Response.(*A), nil
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}
