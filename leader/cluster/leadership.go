package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/duly-go/duly/internal/eventlog"
	"github.com/hashicorp/raft"
)

// A leadership is what the leader keeps in memory for one term.
type leadership struct {
	node  *Node
	term  uint64
	since time.Time

	mu      sync.Mutex
	present map[raft.ServerID]*presence
	terms   map[raft.ServerID]*rounds[uint64]
}

var errNotLeader = refusal{errors.New("it is not the leader")}

// lead does the leader's work whenever raft elects this node.
func (n *Node) lead(ctx context.Context) {
	for n.roles.until(ctx, func() bool { return n.raft.State() == raft.Leader }) == nil {
		l := &leadership{
			node: n, term: n.raft.CurrentTerm(), since: time.Now(),
			present: map[raft.ServerID]*presence{}, terms: map[raft.ServerID]*rounds[uint64]{},
		}
		for _, voter := range votersOf(n.members()) {
			l.present[voter.ID] = newPresence(n.machine.applied())
		}
		// Past this empty entry the leases here are current, and every commit index
		// is that of an entry which reaches the nodes' files, as a barrier's is not.
		if n.commit(ctx, encodeEntry(eventlog.WriteID{}, nil, nil)) != nil || !n.leadsIn(l.term) {
			if !rest(ctx, nil, n.config.pulseInterval()/10) {
				return
			}
			continue
		}
		n.leadership.Store(l)
		n.roles.notify()
		n.crew.spawn(func() { l.backdate(ctx) })
		l.govern(ctx)
	}
}

func (l *leadership) govern(ctx context.Context) {
	n := l.node
	for {
		news := n.roles.next()
		if !n.leadsIn(l.term) {
			return
		}
		// What fails here is found again in the next round.
		if grants := l.grants(); len(grants) > 0 {
			_ = n.commit(ctx, encodeEntry(eventlog.WriteID{}, grants, nil))
		}
		l.promote(ctx)
		if !rest(ctx, news, n.config.pulseInterval()/2) {
			return
		}
	}
}

func (l *leadership) grants() []grant {
	config := l.node.config
	contenders := l.contenders()
	for _, c := range contenders {
		// Hear everyone out before choosing among them.
		if c.silent && (c.leader || time.Since(l.since) < config.ElectionTimeout*2/3) {
			return nil
		}
	}
	return place(l.node.machine.leases(), contenders)
}

// ownLeadership waits out the moment between an election and its first commit.
func (n *Node) ownLeadership(ctx context.Context) (*leadership, error) {
	ready := func() bool {
		l := n.leadership.Load()
		return l != nil && n.leadsIn(l.term)
	}
	if !ready() {
		if n.roles.until(ctx, func() bool { return ready() || n.raft.State() != raft.Leader }) != nil || !ready() {
			return nil, errNotLeader
		}
	}
	return n.leadership.Load(), nil
}

func (n *Node) leadershipFor(ctx context.Context, caller raft.ServerID) (*leadership, error) {
	l, err := n.ownLeadership(ctx)
	if err != nil {
		return nil, err
	}
	if _, member := n.member(caller); !member {
		return nil, refusal{removedError(nameOf(caller))}
	}
	return l, nil
}

// abdicate passes the lead to the fit voter with the most leases, if this node
// has it, and waits until that is known to have worked.
func (n *Node) abdicate(ctx context.Context) {
	l, err := n.ownLeadership(ctx)
	if err != nil {
		return
	}
	held := map[string]int{}
	for _, holding := range n.machine.leases() {
		held[holding.Node]++
	}
	var heir raft.Server
	for _, voter := range votersOf(n.members()) {
		if voter.ID != n.id && l.isFit(voter.ID) && (heir.ID == "" || held[string(voter.ID)] > held[string(heir.ID)]) {
			heir = voter
		}
	}
	if heir.ID == "" {
		return
	}
	err = n.crew.await(ctx, func() error { return n.raft.LeadershipTransferToServer(heir.ID, heir.Address).Error() })
	if err != nil {
		n.config.Logger.Warn("could not pass on the lead", "to", nameOf(heir.ID), "error", err)
		return
	}
	_ = n.roles.until(ctx, func() bool { return n.reign.Load().leader.ID == heir.ID })
}
