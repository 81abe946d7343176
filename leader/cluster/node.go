package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

// A Node is one machine's part of a cluster. It is a [dcb.Store] and a
// [leader.Elector], and safe for concurrent use.
type Node struct {
	config        Config
	id            raft.ServerID
	run           int64
	opened        time.Time
	freshIdentity identity

	// serviceTasks works for callers, and stops first. crew keeps the node in its
	// cluster, which it has to be in order to hand over.
	serviceTasks, raftTasks *taskGroup
	// raftStarted is closed once raft is set.
	raftStarted chan struct{}
	close       func() error

	raft      *raft.Raft
	folder    *folder
	machine   *stateMachine
	client    *rpc.Client
	transport *transport
	proposer  *proposer
	readIndex *coalescer[uint64]
	claims    *claims
	reports   reports

	leaderViewMu sync.Mutex
	leaderView   atomic.Pointer[leaderView]
	leaderState  atomic.Pointer[leaderState]
	membershipMu sync.Mutex
	// leaderWakeup wakes the leader's work, and pulses the next pulse.
	leaderWakeup, keepaliveWakeup signal
	keepalivesSent                int64
	lastKeepalive                 atomic.Pointer[keepaliveResult]
	// caughtUpAt is the time, since opened, at which the file was last found current.
	caughtUpAt  atomic.Int64
	cancelFetch atomic.Pointer[context.CancelFunc]
	// These explain why a node does not serve.
	joinFailure, fetchFailure atomic.Pointer[error]
}

var (
	_ dcb.Store      = (*Node)(nil)
	_ leader.Elector = (*Node)(nil)
)

// Read implements [dcb.Store] from this node's file. It needs no quorum.
func (n *Node) Read(ctx context.Context, request dcb.ReadRequest) (dcb.Page, error) {
	return n.machine.file.Read(ctx, request)
}

// Wait implements [dcb.Store] from this node's file. It needs no quorum.
func (n *Node) Wait(ctx context.Context, after dcb.Position) (dcb.Position, error) {
	return n.machine.file.Wait(ctx, after)
}

// Lookup implements [dcb.Store] from this node's file. It needs no quorum.
func (n *Node) Lookup(ctx context.Context, key string, fingerprint idempotency.Fingerprint) (dcb.Result, error) {
	return n.machine.file.Lookup(ctx, key, fingerprint)
}

// Bookmarks implements [dcb.Store] from this node's file. It needs no quorum.
func (n *Node) Bookmarks(ctx context.Context) (map[string]dcb.Position, error) {
	return n.machine.file.Bookmarks(ctx)
}

// Close hands this node's leases, and the lead if it has it, to the other nodes,
// and closes its files. The node stays a member. Waiting and later calls fail
// with [dcb.ErrClosed]. It may be called more than once.
func (n *Node) Close() error { return n.close() }

func (n *Node) handOverAndStop() error {
	n.serviceTasks.stop()
	n.claims.withdrawAll()

	ctx, cancel := context.WithTimeout(context.Background(), n.config.expiry())
	defer cancel()
	if n.diskProblem() == nil {
		n.transferLeadership(ctx)
	}
	_ = n.sendKeepalive(ctx, true) // if it is lost, the leases expire

	stopped := make(chan error, 1)
	go func() { stopped <- n.stop() }()
	select {
	case err := <-stopped:
		return err
	case <-time.After(n.config.Timeout + n.config.expiry()):
		return fmt.Errorf("close node %s: a write to %s has not returned, and the folder stays locked until it does", n.config.Node, n.config.Dir)
	}
}

// stop ends the node without a word to its peers, from any stage of opening.
func (n *Node) stop() error {
	n.serviceTasks.stop()
	// Raft forgets futures at shutdown, so those who wait for one go first.
	n.raftTasks.stop()
	n.claims.withdrawAll()
	var errs []error
	if n.raft != nil {
		errs = append(errs, n.raft.Shutdown().Error())
	}
	n.client.Close()
	if n.machine != nil {
		errs = append(errs, n.machine.file.Close())
	}
	if n.folder != nil {
		errs = append(errs, n.folder.Close())
	}
	return errors.Join(errs...)
}
