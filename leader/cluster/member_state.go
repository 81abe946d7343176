package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/duly-go/duly/leader/cluster/internal/placement"
	"github.com/duly-go/duly/ops"
	"github.com/hashicorp/raft"
)

// A memberState is what the leader knows of one member from its keepalives. leaderState.mu guards it.
type memberState struct {
	last    keepalive // has no Sequence until the member has sent one in this term
	heardAt time.Time // the member is dead once this is older than the expiry

	// A busy member always lags a little, so it counts as caught up while it applies each target soon after that is set.
	target      uint64 // the commit index at targetSetAt
	targetSetAt time.Time
	caughtUpAt  time.Time // the member has applied all that was committed then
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

func (m *memberState) unheard() bool { return m.last.Sequence == 0 }

func (m *memberState) alive(expiry time.Duration) bool {
	return !m.last.Leaving && time.Since(m.heardAt) < expiry
}

// healthy reports whether the member may be given a lease, a vote or the lead.
func (m *memberState) healthy(expiry time.Duration) bool {
	return m.alive(expiry) && m.last.Problem == "" && time.Since(m.caughtUpAt) < expiry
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

// handleKeepalive records a member's claims, and wakes grantLoop if they are new.
func (n *Node) handleKeepalive(ctx context.Context, from raft.ServerID, received keepalive) (keepaliveReply, error) {
	l, err := n.leaderStateFor(ctx, from)
	if err != nil {
		return keepaliveReply{}, err
	}
	n.reports.merge(received.Reports)
	mayMoveLease := l.recordKeepalive(from, received)
	if mayMoveLease {
		n.leaderWakeup.notify()
	}
	// The answer lets the caller keep its leases, so it must be the true leader's.
	if err := l.confirmLeadership(ctx, from, received.Term); err != nil {
		return keepaliveReply{}, err
	}
	return keepaliveReply{Members: l.describeMembers(), Reports: n.reports.share(received.Reports)}, nil
}

// recordKeepalive reports whether the keepalive may move a lease.
func (l *leaderState) recordKeepalive(from raft.ServerID, received keepalive) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	m, now, expiry := l.member(from), time.Now(), l.node.config.expiry()
	if received.Run < m.last.Run || received.Run == m.last.Run && received.Sequence <= m.last.Sequence {
		return false
	}
	unchanged := !m.unheard() && m.healthy(expiry) && !received.Leaving &&
		slices.EqualFunc(m.last.Claims, received.Claims, func(a, b placement.Claim) bool { return a.ID == b.ID })
	m.last, m.heardAt = received, now
	if committed := l.node.raft.CommitIndex(); received.Applied >= committed {
		m.caughtUpAt, m.target, m.targetSetAt = now, committed, now
	} else if received.Applied >= m.target {
		m.caughtUpAt, m.target, m.targetSetAt = m.targetSetAt, committed, now
	}
	return !unchanged
}

func (l *leaderState) liveMembers() []placement.Member {
	l.mu.Lock()
	defer l.mu.Unlock()
	var live []placement.Member
	expiry := l.node.config.expiry()
	for _, member := range l.node.members() {
		if m := l.member(member.ID); m.alive(expiry) {
			live = append(live, placement.Member{
				Node: string(member.ID), Leader: member.ID == l.node.id,
				Unheard: m.unheard(), Healthy: m.healthy(expiry), Starting: m.last.Starting, Claims: m.last.Claims,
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
		m, view := l.member(member.ID), l.node.describeMember(member)
		if !m.unheard() {
			view.Reachable, view.Problem = m.alive(l.node.config.expiry()), m.last.Problem
			view.Lag = int64(max(0, head-m.last.Head))
		}
		if member.ID == l.node.id {
			view.Reachable, view.Lag = true, 0
		}
		described = append(described, view)
	}
	return described
}
