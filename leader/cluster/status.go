package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/duly-go/duly/ops"
	"github.com/hashicorp/raft"
)

// NodeName returns [Config.Node].
func (n *Node) NodeName() string { return n.config.Node }

// ClusterStatus describes the cluster as the leader last did to this node, a
// moment ago. It needs no quorum.
func (n *Node) ClusterStatus(context.Context) (ops.Cluster, error) {
	if n.serviceTasks.ctx.Err() != nil {
		return ops.Cluster{}, dcb.ErrClosed
	}
	status := ops.Cluster{ID: n.folder.identity().Cluster, Node: n.config.Node, Term: n.raft.CurrentTerm()}
	if problem := n.problem(); problem != nil {
		status.Problem = problem.Error()
	}
	var seen []ops.ClusterMember
	if last := n.lastKeepalive.Load(); last.err == nil && last.leader == n.leaderView.Load().leader.ID {
		status.Leader, seen = nameOf(last.leader), last.reply.Members
	} else if status.Problem == "" {
		status.Problem = errNoLeader.Error()
	}
	for _, member := range n.members() {
		view := n.describeMember(member)
		if i := slices.IndexFunc(seen, func(m ops.ClusterMember) bool { return m.Name == view.Name }); i >= 0 {
			view.Reachable, view.Lag, view.Problem = seen[i].Reachable, seen[i].Lag, seen[i].Problem
		}
		status.Members = append(status.Members, view)
	}
	slices.SortFunc(status.Members, func(a, b ops.ClusterMember) int { return strings.Compare(a.Name, b.Name) })
	for _, h := range n.holdings() {
		status.Leases = append(status.Leases, ops.ClusterLease{
			Name: h.Lease, Node: rpc.NameOf(h.Node), Instance: h.Instance, Token: h.Token,
		})
	}
	return status, nil
}

func (n *Node) describeMember(member raft.Server) ops.ClusterMember {
	return ops.ClusterMember{Name: nameOf(member.ID), Address: string(member.Address), Voter: member.Suffrage == raft.Voter, Lag: -1}
}

func (n *Node) diskProblem() error {
	return errors.Join(n.folder.disk.problem(), n.machine.disk.problem())
}

// problem is the most telling reason why this node cannot serve, if any.
func (n *Node) problem() error {
	if err := n.diskProblem(); err != nil {
		return err
	}
	if failure := n.fetchFailure.Load(); failure != nil {
		return *failure
	}
	last := n.lastKeepalive.Load()
	if joinErr := n.joinFailure.Load(); last.err != nil && joinErr != nil {
		return cmp.Or(*joinErr, last.err)
	}
	return last.err
}
