package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

type joinRequest struct {
	Address raft.ServerAddress
	Cluster string
	Peers   []string
}

// handleJoin admits a node without a vote, in place of any member of its name.
func (n *Node) handleJoin(ctx context.Context, from raft.ServerID, request joinRequest) (nothing, error) {
	if _, err := n.awaitLeaderState(ctx); err != nil {
		return nothing{}, err
	}
	n.membershipMu.Lock()
	defer n.membershipMu.Unlock()
	sameName, replaces := named(n.members(), nameOf(from))
	if sameName.ID == from {
		return nothing{}, nil
	}
	if own := n.folder.identity().Cluster; request.Cluster != "" && request.Cluster != own {
		return nothing{}, rpc.Refuse("it leads cluster %s, and the folder of node %s belongs to another: give that an empty folder",
			own, nameOf(from))
	}
	if err := checkJoinList(request.Peers, n.members()); err != nil {
		return nothing{}, err
	}
	if replaces {
		if n.responds(ctx, sameName) {
			return nothing{}, duplicateNameError(sameName)
		}
		if err := n.changeMembership(ctx, "removed a member for its replacement", sameName.ID, n.raft.RemoveServer); err != nil {
			return nothing{}, err
		}
	}
	addNonvoter := func(id raft.ServerID, previous uint64, timeout time.Duration) raft.IndexFuture {
		return n.raft.AddNonvoter(id, request.Address, previous, timeout)
	}
	return nothing{}, n.changeMembership(ctx, "added a member", from, addNonvoter)
}

func (n *Node) responds(ctx context.Context, member raft.Server) bool {
	ctx, cancel := context.WithTimeout(ctx, n.config.expiry())
	defer cancel()
	_, err := termRoute.Call(ctx, n.client, peerOf(member), nothing{})
	return err == nil
}

// promote gives a vote to the members that have caught up.
func (l *leaderState) promote(ctx context.Context) {
	n := l.node
	if !n.membershipMu.TryLock() {
		return
	}
	defer n.membershipMu.Unlock()
	for _, member := range n.members() {
		if member.Suffrage != raft.Voter && l.isHealthy(member.ID) {
			addVoter := func(id raft.ServerID, previous uint64, timeout time.Duration) raft.IndexFuture {
				return n.raft.AddVoter(id, member.Address, previous, timeout)
			}
			_ = n.changeMembership(ctx, "gave a member its vote", member.ID, addVoter)
		}
	}
}

func (n *Node) changeMembership(
	ctx context.Context, done string, id raft.ServerID, change func(raft.ServerID, uint64, time.Duration) raft.IndexFuture,
) error {
	err := n.raftTasks.await(ctx, func() error { return change(id, 0, n.config.Timeout).Error() })
	if err == nil {
		n.config.Logger.Info(done, "member", nameOf(id))
	}
	return err
}

// RemoveMember takes a node out of the cluster for good, whether it is running or
// not. It can come back only with an empty folder. The removal needs a quorum, and is
// refused with [dcb.ErrRejected] if most of the remaining voters would be down.
//
// To replace a node there is no need for it: start an empty one of the same name.
func (n *Node) RemoveMember(ctx context.Context, name string) error {
	bounded, cancel := n.withTimeout(ctx, 0)
	defer cancel()
	if err := n.catchUp(bounded); err != nil {
		return n.timeoutError(ctx, dcb.ErrUnavailable, err)
	}
	member, found := named(n.members(), name)
	if !found {
		var names []string
		for _, member := range n.members() {
			names = append(names, nameOf(member.ID))
		}
		return fmt.Errorf("%w: the cluster has no member %.80q: its members are %q", dcb.ErrInvalid, name, names)
	}
	var objection string
	err := n.retry(bounded, func() (err error) {
		objection, err = askLeader(bounded, n, removeRoute, n.handleRemove, member.ID, 0)
		return err
	})
	switch {
	case err != nil:
		return n.timeoutError(ctx, dcb.ErrOutcomeUnknown, err)
	case objection != "":
		return dcb.Reject("cannot remove node %s: %s", name, objection)
	case member.ID != n.id:
		_ = n.catchUp(bounded) // only so that this node's status shows it
	}
	return nil
}

// handleRemove returns its objection, if it has one.
func (n *Node) handleRemove(ctx context.Context, _, id raft.ServerID) (string, error) {
	l, err := n.awaitLeaderState(ctx)
	if err != nil {
		return "", err
	}
	n.membershipMu.Lock()
	defer n.membershipMu.Unlock()
	member, found := n.member(id)
	if !found {
		return "", nil
	}
	remaining, up := 0, 0
	for _, voter := range votersOf(n.members()) {
		if voter.ID != id {
			remaining++
			if voter.ID == n.id || l.isAlive(voter.ID) && n.responds(ctx, voter) {
				up++
			}
		}
	}
	switch {
	case remaining == 0:
		return "it is the only voter", nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case member.Suffrage == raft.Voter && up <= remaining/2:
		return fmt.Sprintf("only %d of the %d other voters are up, which is no quorum: start the others, or remove them first",
			up, remaining), nil
	case id == n.id:
		// The caller asks again, and the next leader removes this node.
		n.transferLeadership(ctx)
		return "", errNotLeader
	}
	return "", n.changeMembership(ctx, "removed a member", id, n.raft.RemoveServer)
}
