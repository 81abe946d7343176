package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/duly-go/duly/ops"
	"github.com/hashicorp/raft"
)

// A presence is what the leader knows of one member from its pulses.
type presence struct {
	// last has no Sequence until the member has spoken in this term.
	last  pulse
	heard time.Time
	// The member is caught up while it reaches each target soon after it is set.
	target    uint64
	targetSet time.Time
	currentAt time.Time
}

func newPresence(target uint64) *presence {
	now := time.Now()
	return &presence{heard: now, target: target, targetSet: now}
}

// presence needs l.mu.
func (l *leadership) presence(id raft.ServerID) *presence {
	if l.present[id] == nil {
		l.present[id] = newPresence(l.node.raft.CommitIndex())
	}
	return l.present[id]
}

func (p *presence) silent() bool { return p.last.Sequence == 0 }

func (p *presence) alive(expiry time.Duration) bool {
	return !p.last.Leaving && time.Since(p.heard) < expiry
}

func (p *presence) fit(expiry time.Duration) bool {
	return p.alive(expiry) && p.last.Problem == "" && time.Since(p.currentAt) < expiry
}

func (l *leadership) isFit(id raft.ServerID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.presence(id).fit(l.node.config.expiry())
}

func (l *leadership) isAlive(id raft.ServerID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.presence(id).alive(l.node.config.expiry())
}

func (n *Node) takePulse(ctx context.Context, from raft.ServerID, received pulse) (pulseReply, error) {
	l, err := n.leadershipFor(ctx, from)
	if err != nil {
		return pulseReply{}, err
	}
	n.reports.merge(received.Reports)
	if l.note(from, received) {
		n.roles.notify()
	}
	// The answer lets the caller keep its leases, so it must be the true leader's.
	if err := l.confirm(ctx, from, received.Term); err != nil {
		return pulseReply{}, err
	}
	return pulseReply{Members: l.describe(), Reports: n.reports.share(received.Reports)}, nil
}

// note reports whether the pulse may move a lease.
func (l *leadership) note(from raft.ServerID, received pulse) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, now, expiry := l.presence(from), time.Now(), l.node.config.expiry()
	if received.Run < p.last.Run || received.Run == p.last.Run && received.Sequence <= p.last.Sequence {
		return false
	}
	same := !p.silent() && p.fit(expiry) && !received.Leaving &&
		slices.EqualFunc(p.last.Claims, received.Claims, func(a, b claim) bool { return a.ID == b.ID })
	p.last, p.heard = received, now
	if committed := l.node.raft.CommitIndex(); received.Applied >= committed {
		p.currentAt, p.target, p.targetSet = now, committed, now
	} else if received.Applied >= p.target {
		p.currentAt, p.target, p.targetSet = p.targetSet, committed, now
	}
	return !same
}

func (l *leadership) contenders() []contender {
	l.mu.Lock()
	defer l.mu.Unlock()
	var contenders []contender
	expiry := l.node.config.expiry()
	for _, member := range l.node.members() {
		if p := l.presence(member.ID); p.alive(expiry) {
			contenders = append(contenders, contender{
				node: string(member.ID), leader: member.ID == l.node.id,
				silent: p.silent(), fit: p.fit(expiry), starting: p.last.Starting, claims: p.last.Claims,
			})
		}
	}
	return contenders
}

func (l *leadership) describe() []ops.ClusterMember {
	head := l.node.machine.head()
	l.mu.Lock()
	defer l.mu.Unlock()
	var described []ops.ClusterMember
	for _, member := range l.node.members() {
		p, view := l.presence(member.ID), l.node.describeMember(member)
		if !p.silent() {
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
