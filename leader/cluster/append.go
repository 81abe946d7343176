package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

// Append stores the requests on a majority of the nodes, and returns once this
// node's file shows them. When time runs out it fails with [dcb.ErrUnavailable]
// if they are certainly not stored, and otherwise with [dcb.ErrOutcomeUnknown].
func (n *Node) Append(ctx context.Context, requests ...dcb.AppendRequest) ([]dcb.Result, error) {
	chain, err := eventlog.Prepare(requests...)
	if err != nil {
		return nil, err
	}
	w := &write{encoded: encodeAppend(chain), done: make(chan struct{})}
	if len(w.encoded) > maxWriteBytes {
		return nil, fmt.Errorf("%w: an append of %d bytes with its keys and conditions is over the cluster's limit of %d MiB: split it",
			dcb.ErrInvalid, len(w.encoded), maxWriteBytes>>20)
	}
	bounded, cancel := n.withTimeout(ctx, len(w.encoded))
	defer cancel()
	// A node far behind would get this write inside a copy, and miss its outcome.
	if !n.isCurrent() || bounded.Err() != nil || n.serviceTasks.ctx.Err() != nil {
		if err := n.catchUp(bounded); err != nil {
			return nil, n.timeoutError(ctx, dcb.ErrUnavailable, err)
		}
	}
	if len(requests) == 0 {
		return nil, nil
	}
	n.proposer.enqueue(w)
	select {
	case <-w.done:
	case <-bounded.Done():
	}
	if isClosed(w.done) {
		return w.results, w.err
	}
	mayBeStored := n.proposer.abandon(w)
	if mayBeStored {
		return nil, n.timeoutError(ctx, dcb.ErrOutcomeUnknown, errors.New("the cluster has not confirmed it"))
	}
	return nil, n.timeoutError(ctx, dcb.ErrUnavailable, errors.New("no leader has taken the write"))
}

// handleWrite proposes an entry for a node, which reads the outcome from its own file.
func (n *Node) handleWrite(ctx context.Context, from raft.ServerID, entry []byte) (nothing, error) {
	if _, err := n.leaderStateFor(ctx, from); err != nil {
		return nothing{}, err
	}
	if from != n.id {
		// Once in the log, an entry that cannot be read would pause every node.
		if _, err := decodeEntry(entry); err != nil {
			return nothing{}, rpc.Refusal(err)
		}
	}
	return nothing{}, n.commit(ctx, entry)
}

func (n *Node) commit(ctx context.Context, entry []byte) error {
	err := n.raftTasks.await(ctx, func() error { return n.raft.Apply(entry, n.config.Timeout).Error() })
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) || errors.Is(err, raft.ErrEnqueueTimeout) {
		return rpc.Refusal(err)
	}
	return err
}
