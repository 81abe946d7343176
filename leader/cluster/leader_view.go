package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

// A leaderView says which leader this node knows, if any. A change of leader replaces it.
type leaderView struct {
	leader   raft.Server     // zero while none is known
	previous raft.ServerID   // the last leader before this one
	ctx      context.Context // ends when the view is replaced
	cancel   context.CancelFunc
}

var errNoLeader = errors.New("no leader is known: most of the cluster's voters must be up and in reach")

// updateLeaderView is called by raft's own goroutines, and must not block.
func (n *Node) updateLeaderView() {
	n.leaderViewMu.Lock()
	defer n.leaderViewMu.Unlock()
	defer n.leaderWakeup.notify()
	address, id := n.raft.LeaderWithID()
	past := n.leaderView.Load()
	if past.leader.ID == id {
		return
	}
	next := &leaderView{leader: raft.Server{ID: id, Address: address}, previous: past.previous}
	if past.leader.ID != "" {
		next.previous = past.leader.ID
	}
	next.ctx, next.cancel = context.WithCancel(n.raftTasks.ctx)
	n.leaderView.Store(next)
	past.cancel()
	n.keepaliveWakeup.notify()
}

// askLeader makes one attempt, which ends if the leader changes. local is the
// route's handler, for when this node leads; size is that of a large request.
func askLeader[Q, A any](
	ctx context.Context, n *Node, r rpc.Route[Q, A], local handler[Q, A], request Q, size int,
) (answer A, err error) {
	current := n.leaderView.Load()
	if current.leader.ID == "" {
		return answer, rpc.Refusal(errNoLeader)
	}
	ctx, cancel := context.WithTimeout(ctx, n.config.expiry()+transferTime(size))
	defer cancel()
	defer context.AfterFunc(current.ctx, cancel)()
	if current.leader.ID == n.id {
		return local(ctx, n.id, request)
	}
	return r.Call(ctx, n.client, peerOf(current.leader), request)
}

// retry repeats try, at once under each new leader, until it works or ctx
// ends. It returns the last failure that ctx did not cause.
func (n *Node) retry(ctx context.Context, try func() error) error {
	var failure error
	for {
		current := n.leaderView.Load()
		err := try()
		if err == nil {
			return nil
		}
		if failure == nil || ctx.Err() == nil {
			failure = err
		}
		if !sleep(ctx, current.ctx.Done(), n.config.keepaliveInterval()/2) {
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
