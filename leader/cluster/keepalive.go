package cluster

import (
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader/cluster/internal/placement"
	"github.com/duly-go/duly/ops"
	"github.com/hashicorp/raft"
)

// A keepalive tells the leader that a node lives, and all that it wants. Each
// replaces the one before, and none goes into the log.
type keepalive struct {
	Run, Sequence     int64
	Term              uint64
	Applied           uint64
	Head              dcb.Position
	Problem           string
	Starting, Leaving bool
	Claims            []placement.Claim
	Reports           reportExchange
}

type keepaliveReply struct {
	Members []ops.ClusterMember
	Reports reportExchange
}

// A keepaliveResult is the outcome of the newest pulse.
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
		if n.sendKeepalive(ctx, false) == nil {
			if leader := n.lastKeepalive.Load().leader; leader != announced {
				announced = leader
				n.config.Logger.Info("the cluster has a leader", "leader", nameOf(leader), "term", n.raft.CurrentTerm())
			}
		} else if announced != "" && ctx.Err() == nil {
			announced = ""
			n.config.Logger.Warn("out of touch with the leader", "error", n.lastKeepalive.Load().err)
		}
		if !sleep(ctx, wakeup, n.config.keepaliveInterval()) {
			return
		}
	}
}

// sendKeepalive has one caller at a time.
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
		n.claims.extend(sent.Add(n.config.holdTime()))
	}
	return nil
}
