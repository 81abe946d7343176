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
	"github.com/duly-go/duly/ops"
	"github.com/hashicorp/raft"
)

// A Node is one machine's part of a cluster. It is a [dcb.Store] and a
// [leader.Elector], and safe for concurrent use.
type Node struct {
	// Set while the node opens, and constant from then on. Each part guards itself.
	config        Config
	freshIdentity identity // stands in until the folder has one
	id            raft.ServerID
	run           int64        // rises with every start, to tell this one's writes and claims from earlier ones
	opened        time.Time    // the origin of caughtUpAt
	close         func() error // handOverAndStop, once
	raft          *raft.Raft
	folder        *folder            // the identity and raft's log
	machine       *stateMachine      // the events file
	client        *rpc.Client        // calls other nodes
	transport     *transport         // carries raft's messages
	proposer      *proposer          // gets this node's appends into the log
	readIndex     *coalescer[uint64] // asks the leader for its commit index
	claims        *claims            // the leases that this node wants or holds
	reports       reports            // the newest report of every lease

	// Goroutines, and what wakes them.
	serviceTasks    *taskGroup    // work for callers, and stop first
	raftTasks       *taskGroup    // keep the node in its cluster, where it must be to hand over
	raftStarted     chan struct{} // closed once raft is set
	leaderWakeup    signal        // the leader has changed or is ready, or a lease may have to move
	keepaliveWakeup signal        // the leader or the claims have changed

	// leaderViewMu orders the writers of leaderView. Readers need no lock.
	leaderViewMu sync.Mutex
	leaderView   atomic.Pointer[leaderView] // who leads, as far as this node knows

	// membershipMu keeps a change of raft's members together with the checks before it.
	membershipMu sync.Mutex

	// Owned by keepaliveLoop, and by Close once that has ended.
	keepalivesSent int64

	// Atomic, and independent of each other.
	leaderState   atomic.Pointer[leaderState] // of the last term that this node led, which may be over
	lastKeepalive atomic.Pointer[keepaliveResult]
	caughtUpAt    atomic.Int64                       // when the file was last found current, as the time since opened
	cancelFetch   atomic.Pointer[context.CancelFunc] // ends the newest fetch of a copy
	fetchFailure  atomic.Pointer[error]              // why that fetch failed
	joinFailure   atomic.Pointer[error]              // why the node is in no working cluster
}

var (
	_ dcb.Store           = (*Node)(nil)
	_ leader.Elector      = (*Node)(nil)
	_ ops.ClusterManager  = (*Node)(nil)
	_ ops.NodeNamer       = (*Node)(nil)
	_ ops.StorageReporter = (*Node)(nil)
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

// handOverAndStop lets the others go on without waiting for a timeout.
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
		return fmt.Errorf("close node %s: a write to %s has not returned, and the folder stays locked until it does",
			n.config.Node, n.config.Dir)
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
