package cluster

import (
	"context"
	"time"

	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

// A predecessor is the leader before the present one, as one node saw it.
type predecessor struct {
	ID      raft.ServerID
	Silence time.Duration
}

// handlePredecessor answers the leader of term.
func (n *Node) handlePredecessor(_ context.Context, from raft.ServerID, term uint64) (predecessor, error) {
	current := n.leaderView.Load()
	if current.leader.ID != from || n.raft.CurrentTerm() != term {
		return predecessor{}, rpc.Refuse("it does not follow the caller in term %d", term)
	}
	return predecessor{ID: current.previous, Silence: time.Since(n.transport.lastHeard(current.previous))}, nil
}

// backdatePredecessor counts the former leader as silent from when a majority last
// heard from it, and not only from the election, so that its leases move sooner. This
// node alone cannot tell: it may have been cut off while the others still heard it.
func (l *leaderState) backdatePredecessor(ctx context.Context) {
	n := l.node
	former := n.leaderView.Load().previous
	if former == "" || former == n.id {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, n.config.expiry())
	defer cancel()
	voters := votersOf(n.members())
	answers := make(chan predecessor, len(voters))
	for _, voter := range voters {
		n.raftTasks.spawn(func() {
			var answer predecessor
			if voter.ID == n.id {
				answer, _ = n.handlePredecessor(ctx, n.id, l.term)
			} else if voter.ID != former {
				answer, _ = predecessorRoute.Call(ctx, n.client, peerOf(voter), l.term)
			}
			answers <- answer
		})
	}
	var heard time.Time
	for missing := len(voters)/2 + 1; missing > 0; {
		select {
		case answer := <-answers:
			if answer.ID == former {
				missing--
				if at := time.Now().Add(-answer.Silence); at.After(heard) {
					heard = at
				}
			}
		case <-ctx.Done():
			return
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if m := l.member(former); m.unheard() && heard.Before(m.heardAt) {
		m.heardAt = heard
	}
}
