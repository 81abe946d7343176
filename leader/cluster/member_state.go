package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/duly-go/duly/leader/cluster/internal/placement"
	"github.com/duly-go/duly/ops"
	"github.com/hashicorp/raft"
)

// A memberState is what the leader knows of one member from its pulses.
type memberState struct {
	// last has no Sequence until the member has spoken in this term.
	last    keepalive
	heardAt time.Time
	// The member is caught up while it reaches each target soon after it is set.
	target      uint64
	targetSetAt time.Time
	caughtUpAt  time.Time
}

func newMemberState(target uint64) *memberState {
	now := time.Now()
	return &memberState{heardAt: now, target: target, targetSetAt: now}
}

// member needs l.mu.
func (l *leaderState) member(id raft.ServerID) *memberState {
	if l.members[id] == nil {
		l.members[id] = newMemberState(l.node.raft.CommitIndex())
	}
	return l.members[id]
}

func (p *memberState) unheard() bool { return p.last.Sequence == 0 }

func (p *memberState) alive(expiry time.Duration) bool {
	return !p.last.Leaving && time.Since(p.heardAt) < expiry
}

func (p *memberState) healthy(expiry time.Duration) bool {
	return p.alive(expiry) && p.last.Problem == "" && time.Since(p.caughtUpAt) < expiry
}

func (l *leaderState) isHealthy(id raft.ServerID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.member(id).healthy(l.node.config.expiry())
}

func (l *leaderState) isAlive(id raft.ServerID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.member(id).alive(l.node.config.expiry())
}

func (n *Node) handleKeepalive(ctx context.Context, from raft.ServerID, received keepalive) (keepaliveReply, error) {
	l, err := n.leaderStateFor(ctx, from)
	if err != nil {
		return keepaliveReply{}, err
	}
	n.reports.merge(received.Reports)
	if l.recordKeepalive(from, received) {
		n.leaderWakeup.notify()
	}
	// The answer lets the caller keep its leases, so it must be the true leader's.
	if err := l.confirmLeadership(ctx, from, received.Term); err != nil {
		return keepaliveReply{}, err
	}
	return keepaliveReply{Members: l.describeMembers(), Reports: n.reports.share(received.Reports)}, nil
}

// recordKeepalive reports whether the pulse may move a lease.
func (l *leaderState) recordKeepalive(from raft.ServerID, received keepalive) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, now, expiry := l.member(from), time.Now(), l.node.config.expiry()
	if received.Run < p.last.Run || received.Run == p.last.Run && received.Sequence <= p.last.Sequence {
		return false
	}
	same := !p.unheard() && p.healthy(expiry) && !received.Leaving &&
		slices.EqualFunc(p.last.Claims, received.Claims, func(a, b placement.Claim) bool { return a.ID == b.ID })
	p.last, p.heardAt = received, now
	if committed := l.node.raft.CommitIndex(); received.Applied >= committed {
		p.caughtUpAt, p.target, p.targetSetAt = now, committed, now
	} else if received.Applied >= p.target {
		p.caughtUpAt, p.target, p.targetSetAt = p.targetSetAt, committed, now
	}
	return !same
}

func (l *leaderState) liveMembers() []placement.Member {
	l.mu.Lock()
	defer l.mu.Unlock()
	var live []placement.Member
	expiry := l.node.config.expiry()
	for _, member := range l.node.members() {
		if p := l.member(member.ID); p.alive(expiry) {
			live = append(live, placement.Member{
				Node: string(member.ID), Leader: member.ID == l.node.id,
				Unheard: p.unheard(), Healthy: p.healthy(expiry), Starting: p.last.Starting, Claims: p.last.Claims,
			})
		}
	}
	return live
}

func (l *leaderState) describeMembers() []ops.ClusterMember {
	head := l.node.machine.head()
	l.mu.Lock()
	defer l.mu.Unlock()
	var described []ops.ClusterMember
	for _, member := range l.node.members() {
		p, view := l.member(member.ID), l.node.describeMember(member)
		if !p.unheard() {
			view.Reachable, view.Problem = p.alive(l.node.config.expiry()), p.last.Problem
			view.Lag = int64(max(0, head-p.last.Head))
		}
		if member.ID == l.node.id {
			view.Reachable, view.Lag = true, 0
		}
		described = append(described, view)
	}
	return described
}
