package cluster

import (
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
	"github.com/hashicorp/raft"
)

// A pulse tells the leader that a node lives, and all that it wants. Each
// replaces the one before, and none goes into the log.
type pulse struct {
	Run, Sequence     int64
	Term              uint64
	Applied           uint64
	Head              dcb.Position
	Problem           string
	Starting, Leaving bool
	Claims            []claim
	Reports           reportExchange
}

type pulseReply struct {
	Members []ops.ClusterMember
	Reports reportExchange
}

// A contact is the outcome of the newest pulse.
type contact struct {
	reply  pulseReply
	leader raft.ServerID
	err    error
}

func (n *Node) keepInTouch(ctx context.Context) {
	var announced raft.ServerID
	for {
		news := n.pulses.next()
		if n.diskProblem() != nil {
			n.claims.forfeit()
		}
		if n.sendPulse(ctx, false) == nil {
			if leader := n.contact.Load().leader; leader != announced {
				announced = leader
				n.config.Logger.Info("the cluster has a leader", "leader", nameOf(leader), "term", n.raft.CurrentTerm())
			}
		} else if announced != "" && ctx.Err() == nil {
			announced = ""
			n.config.Logger.Warn("out of touch with the leader", "error", n.contact.Load().err)
		}
		if !rest(ctx, news, n.config.pulseInterval()) {
			return
		}
	}
}

// sendPulse has one caller at a time.
func (n *Node) sendPulse(ctx context.Context, leaving bool) error {
	n.pulsesSent++
	sent, leader := time.Now(), n.reign.Load().leader.ID
	p := pulse{
		Run: n.run, Sequence: n.pulsesSent, Term: n.raft.CurrentTerm(),
		Applied: n.machine.applied(), Head: n.machine.head(), Leaving: leaving,
		Reports: n.reports.share(n.contact.Load().reply.Reports),
	}
	p.Claims, p.Starting = n.claims.list()
	if err := n.diskProblem(); err != nil {
		p.Problem = err.Error()
	}
	reply, err := askLeader(ctx, n, pulseRoute, n.takePulse, p, 0)
	n.contact.Store(&contact{reply: reply, leader: leader, err: err})
	if err != nil {
		return err
	}
	n.reports.merge(reply.Reports)
	if p.Problem == "" {
		n.claims.extend(sent.Add(n.config.hold()))
	}
	return nil
}
