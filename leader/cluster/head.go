package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/hashicorp/raft"
)

// Head returns the newest position once this node's file shows every write
// acknowledged anywhere before the call. That takes one round trip, shared among
// concurrent callers. Without a quorum it fails with [dcb.ErrUnavailable].
func (n *Node) Head(ctx context.Context) (dcb.Position, error) {
	bounded, cancel := n.bound(ctx, 0)
	defer cancel()
	if err := n.catchUp(bounded); err != nil {
		return 0, n.giveUp(ctx, dcb.ErrUnavailable, err)
	}
	return n.machine.head(), nil
}

// bound ends a call at its timeout, and when the node closes.
func (n *Node) bound(ctx context.Context, size int) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, n.config.Timeout+allowance(size))
	detach := context.AfterFunc(n.service.ctx, cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}

// giveUp words the error of a call that ran out of time.
func (n *Node) giveUp(ctx context.Context, outcome, cause error) error {
	if n.service.ctx.Err() != nil {
		if errors.Is(outcome, dcb.ErrUnavailable) {
			return dcb.ErrClosed
		}
		return fmt.Errorf("%w: %w", outcome, dcb.ErrClosed)
	}
	if problem := n.problem(); problem != nil {
		cause = problem
	}
	err := fmt.Errorf("%w: node %s: %s", outcome, n.config.Node, cause.Error())
	if ctx.Err() != nil {
		return fmt.Errorf("%w (%w)", err, ctx.Err())
	}
	return err
}

func (n *Node) catchUp(ctx context.Context) error {
	if err := errors.Join(ctx.Err(), n.service.ctx.Err()); err != nil {
		return err
	}
	var index uint64
	err := n.persist(ctx, func() (err error) {
		index, err = n.reads.join().wait(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if n.machine.reach(ctx, index) != nil {
		return fmt.Errorf("still catching up, at entry %d of %d", n.machine.applied(), index)
	}
	n.fetchFailure.Store(nil)
	n.caughtUp.Store(int64(time.Since(n.opened)))
	return nil
}

// isCurrent reports whether the file was lately found to be up to date.
func (n *Node) isCurrent() bool {
	at := time.Duration(n.caughtUp.Load())
	return at > 0 && time.Since(n.opened)-at < n.config.ElectionTimeout
}

func (n *Node) askReadIndex() (uint64, error) {
	return askLeader(n.service.ctx, n, indexRoute, n.tellReadIndex, n.raft.CurrentTerm(), 0)
}

func (n *Node) tellTerm(_ context.Context, from raft.ServerID, _ nothing) (uint64, error) {
	n.transport.hear(from) // the answer may let a leader keep its leases
	return n.raft.CurrentTerm(), nil
}

// tellReadIndex returns the commit index, after making sure that no later
// leader could have acknowledged a write when the caller asked.
func (n *Node) tellReadIndex(ctx context.Context, from raft.ServerID, callerTerm uint64) (uint64, error) {
	l, err := n.leadershipFor(ctx, from)
	if err != nil {
		return 0, err
	}
	index := n.raft.CommitIndex()
	return index, l.confirm(ctx, from, callerTerm)
}

// confirm succeeds if a majority of the voters has seen no later term. The
// caller's word counts, so that of three nodes a follower needs no third.
//
// Raft's VerifyLeader will not do: it counts non-voters, and answers to
// heartbeats that were sent before the question.
func (l *leadership) confirm(ctx context.Context, caller raft.ServerID, callerTerm uint64) error {
	n := l.node
	if !n.leadsIn(l.term) {
		return errNotLeader
	}
	voters := votersOf(n.members())
	missing := len(voters)/2 + 1
	var others []raft.Server
	for _, voter := range voters {
		if voter.ID == n.id || voter.ID == caller && callerTerm <= l.term {
			missing--
		} else {
			others = append(others, voter)
		}
	}
	if missing <= 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	agreed := make(chan bool, len(others))
	for _, voter := range others {
		asked := l.termOf(voter).join()
		go func() {
			term, err := asked.wait(ctx)
			agreed <- err == nil && term <= l.term
		}()
	}
	for range others {
		if <-agreed {
			if missing--; missing == 0 {
				return nil
			}
		}
	}
	return refuse("the leader cannot reach most of the cluster's voters")
}

func (l *leadership) termOf(voter raft.Server) *rounds[uint64] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := l.node; l.terms[voter.ID] == nil {
		l.terms[voter.ID] = &rounds[uint64]{crew: n.crew, ask: func() (uint64, error) {
			ctx, cancel := context.WithTimeout(n.crew.ctx, n.config.expiry())
			defer cancel()
			return termRoute.call(ctx, n.client, voter, nothing{})
		}}
	}
	return l.terms[voter.ID]
}
