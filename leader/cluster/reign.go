package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/raft"
)

// A reign is a time in which this node knows one leader, or none.
type reign struct {
	leader raft.Server
	// former is the last leader before this reign's.
	former raft.ServerID
	ctx    context.Context
	end    context.CancelFunc
}

var errNoLeader = errors.New("no leader is known: most of the cluster's voters must be up and in reach")

// noticeLeader is called by raft's own goroutines, and must not block.
func (n *Node) noticeLeader() {
	n.succession.Lock()
	defer n.succession.Unlock()
	defer n.roles.notify()
	address, id := n.raft.LeaderWithID()
	past := n.reign.Load()
	if past.leader.ID == id {
		return
	}
	next := &reign{leader: raft.Server{ID: id, Address: address}, former: past.former}
	if past.leader.ID != "" {
		next.former = past.leader.ID
	}
	next.ctx, next.end = context.WithCancel(n.crew.ctx)
	n.reign.Store(next)
	past.end()
	n.pulses.notify()
}

// askLeader makes one attempt, which ends with the reign. local is the route's
// handler, for when this node leads; size is that of a large request.
func askLeader[Q, A any](ctx context.Context, n *Node, r route[Q, A], local handler[Q, A], request Q, size int) (answer A, err error) {
	current := n.reign.Load()
	if current.leader.ID == "" {
		return answer, refusal{errNoLeader}
	}
	ctx, cancel := context.WithTimeout(ctx, n.config.expiry()+allowance(size))
	defer cancel()
	defer context.AfterFunc(current.ctx, cancel)()
	if current.leader.ID == n.id {
		return local(ctx, n.id, request)
	}
	return r.call(ctx, n.client, current.leader, request)
}

// persist repeats try, at once under each new leader, until it works or ctx
// ends. It returns the last failure that ctx did not cause.
func (n *Node) persist(ctx context.Context, try func() error) error {
	var failure error
	for {
		current := n.reign.Load()
		err := try()
		if err == nil {
			return nil
		}
		if failure == nil || ctx.Err() == nil {
			failure = err
		}
		if !rest(ctx, current.ctx.Done(), n.config.pulseInterval()/2) {
			return failure
		}
	}
}

func (n *Node) leadsIn(term uint64) bool {
	return n.raft.State() == raft.Leader && n.raft.CurrentTerm() == term
}

// members must not be changed.
func (n *Node) members() []raft.Server { return n.raft.GetConfiguration().Configuration().Servers }

func (n *Node) member(id raft.ServerID) (raft.Server, bool) {
	return find(n.members(), func(s raft.Server) bool { return s.ID == id })
}

func named(members []raft.Server, name string) (raft.Server, bool) {
	return find(members, func(s raft.Server) bool { return nameOf(s.ID) == name })
}

func find(members []raft.Server, matches func(raft.Server) bool) (raft.Server, bool) {
	if i := slices.IndexFunc(members, matches); i >= 0 {
		return members[i], true
	}
	return raft.Server{}, false
}

func votersOf(members []raft.Server) []raft.Server {
	return slices.DeleteFunc(slices.Clone(members), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}
