package cluster

import (
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader/cluster/internal/placement"
	"github.com/duly-go/duly/ops"
	"github.com/hashicorp/raft"
)

// A keepalive tells the leader that a node lives, and which leases it claims. Each
// replaces the one before, and none goes into the log.
type keepalive struct {
	Run, Sequence int64             // order one node's keepalives
	Term          uint64            // counts towards confirming the leader
	Applied       uint64            // shows whether the node is caught up
	Head          dcb.Position      // for the lag in the status
	Problem       string            // with its disk
	Starting      bool              // it has only just made its first claim
	Leaving       bool              // it is closing, so its leases can move at once
	Claims        []placement.Claim // waiting and held
	Reports       reportExchange
}

type keepaliveReply struct {
	Members []ops.ClusterMember
	Reports reportExchange
}

// A keepaliveResult is the outcome of the newest keepalive.
type keepaliveResult struct {
	reply  keepaliveReply
	leader raft.ServerID
	err    error
}

func (n *Node) keepaliveLoop(ctx context.Context) {
	var announced raft.ServerID
	for {
		wakeup := n.keepaliveWakeup.next()
		if n.diskProblem() != nil {
			n.claims.dropHeld()
		}
		err := n.sendKeepalive(ctx, false)
		if err == nil {
			if leader := n.lastKeepalive.Load().leader; leader != announced {
				announced = leader
				n.config.Logger.Info("the cluster has a leader", "leader", nameOf(leader), "term", n.raft.CurrentTerm())
			}
		} else if announced != "" && ctx.Err() == nil {
			announced = ""
			n.config.Logger.Warn("out of touch with the leader", "error", err)
		}
		if !sleep(ctx, wakeup, n.config.keepaliveInterval()) {
			return
		}
	}
}

// sendKeepalive sends the claims and, if the leader answers, extends the leases
// that this node holds. It has one caller at a time.
func (n *Node) sendKeepalive(ctx context.Context, leaving bool) error {
	n.keepalivesSent++
	sent, leader := time.Now(), n.leaderView.Load().leader.ID
	p := keepalive{
		Run: n.run, Sequence: n.keepalivesSent, Term: n.raft.CurrentTerm(),
		Applied: n.machine.applied(), Head: n.machine.head(), Leaving: leaving,
		Reports: n.reports.share(n.lastKeepalive.Load().reply.Reports),
	}
	p.Claims, p.Starting = n.claims.list()
	if err := n.diskProblem(); err != nil {
		p.Problem = err.Error()
	}
	reply, err := askLeader(ctx, n, keepaliveRoute, n.handleKeepalive, p, 0)
	n.lastKeepalive.Store(&keepaliveResult{reply: reply, leader: leader, err: err})
	if err != nil {
		return err
	}
	n.reports.merge(reply.Reports)
	if p.Problem == "" {
		// Counted from the sending, this ends before the leader's count from the receipt.
		n.claims.extend(sent.Add(n.config.holdTime()))
	}
	return nil
}
