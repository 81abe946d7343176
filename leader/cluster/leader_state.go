package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/leader/cluster/internal/placement"
	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

// A leaderState is what the leader keeps in memory for one term.
type leaderState struct {
	node  *Node
	term  uint64
	since time.Time // when this node learnt that it leads

	mu          sync.Mutex // guards the rest
	members     map[raft.ServerID]*memberState
	termQueries map[raft.ServerID]*coalescer[uint64] // ask each voter for its term; see confirmLeadership
}

var errNotLeader = rpc.Refusal(errors.New("it is not the leader"))

// leaderLoop does the leader's work whenever raft elects this node.
func (n *Node) leaderLoop(ctx context.Context) {
	for {
		if err := n.leaderWakeup.until(ctx, func() bool { return n.raft.State() == raft.Leader }); err != nil {
			return
		}
		l := &leaderState{
			node: n, term: n.raft.CurrentTerm(), since: time.Now(),
			members: map[raft.ServerID]*memberState{}, termQueries: map[raft.ServerID]*coalescer[uint64]{},
		}
		for _, voter := range votersOf(n.members()) {
			l.members[voter.ID] = newMemberState(n.machine.applied())
		}
		// Once this empty entry is committed, the leases in this node's file are current.
		// A raft barrier would not do: it never reaches the files, so a node that
		// waited for its index would wait for ever.
		err := n.commit(ctx, encodeEntry(eventlog.WriteID{}, nil, nil))
		if err != nil || !n.leadsIn(l.term) {
			if !sleep(ctx, nil, n.config.keepaliveInterval()/10) {
				return
			}
			continue
		}
		n.leaderState.Store(l)
		n.leaderWakeup.notify()
		n.raftTasks.spawn(func() { l.backdatePredecessor(ctx) })
		l.grantLoop(ctx)
	}
}

// grantLoop commits the grants that are due, and gives new members their votes, until the term ends.
func (l *leaderState) grantLoop(ctx context.Context) {
	n := l.node
	for {
		wakeup := n.leaderWakeup.next()
		if !n.leadsIn(l.term) {
			return
		}
		// What fails here is found again in the next pass.
		if grants := l.dueGrants(); len(grants) > 0 {
			_ = n.commit(ctx, encodeEntry(eventlog.WriteID{}, grants, nil))
		}
		l.promote(ctx)
		if !sleep(ctx, wakeup, n.config.keepaliveInterval()/2) {
			return
		}
	}
}

func (l *leaderState) dueGrants() []eventlog.Grant {
	config := l.node.config
	live := l.liveMembers()
	for _, m := range live {
		// A new leader waits a moment for every member's claims before it chooses among them.
		if m.Unheard && (m.Leader || time.Since(l.since) < config.ElectionTimeout*2/3) {
			return nil
		}
	}
	return placement.Place(l.node.machine.leases(), live)
}

// awaitLeaderState waits out the moment between an election and its first commit.
func (n *Node) awaitLeaderState(ctx context.Context) (*leaderState, error) {
	ready := func() bool {
		l := n.leaderState.Load()
		return l != nil && n.leadsIn(l.term)
	}
	if !ready() {
		err := n.leaderWakeup.until(ctx, func() bool { return ready() || n.raft.State() != raft.Leader })
		if err != nil || !ready() {
			return nil, errNotLeader
		}
	}
	return n.leaderState.Load(), nil
}

// leaderStateFor also refuses a caller that is not a member.
func (n *Node) leaderStateFor(ctx context.Context, caller raft.ServerID) (*leaderState, error) {
	l, err := n.awaitLeaderState(ctx)
	if err != nil {
		return nil, err
	}
	if _, member := n.member(caller); !member {
		return nil, rpc.Refusal(removedError(nameOf(caller)))
	}
	return l, nil
}

// transferLeadership passes the lead to the healthy voter with the most leases,
// if this node has it, and waits until that is known to have worked.
func (n *Node) transferLeadership(ctx context.Context) {
	l, err := n.awaitLeaderState(ctx)
	if err != nil {
		return
	}
	held := map[string]int{}
	for _, holding := range n.machine.leases() {
		held[holding.Node]++
	}
	var target raft.Server
	for _, voter := range votersOf(n.members()) {
		if voter.ID != n.id && l.isHealthy(voter.ID) && (target.ID == "" || held[string(voter.ID)] > held[string(target.ID)]) {
			target = voter
		}
	}
	if target.ID == "" {
		return
	}
	err = n.raftTasks.await(ctx, func() error { return n.raft.LeadershipTransferToServer(target.ID, target.Address).Error() })
	if err != nil {
		n.config.Logger.Warn("could not pass on the lead", "to", nameOf(target.ID), "error", err)
		return
	}
	_ = n.leaderWakeup.until(ctx, func() bool { return n.leaderView.Load().leader.ID == target.ID })
}
