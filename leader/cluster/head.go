package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

// Head returns the newest position once this node's file shows every write
// acknowledged anywhere before the call. That takes one round trip, shared among
// concurrent callers. Without a quorum it fails with [dcb.ErrUnavailable].
func (n *Node) Head(ctx context.Context) (dcb.Position, error) {
	bounded, cancel := n.withTimeout(ctx, 0)
	defer cancel()
	if err := n.catchUp(bounded); err != nil {
		return 0, n.timeoutError(ctx, dcb.ErrUnavailable, err)
	}
	return n.machine.head(), nil
}

// withTimeout ends a call at its timeout, and when the node closes.
func (n *Node) withTimeout(ctx context.Context, size int) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, n.config.Timeout+transferTime(size))
	detach := context.AfterFunc(n.serviceTasks.ctx, cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}

// timeoutError words the error of a call that ran out of time.
func (n *Node) timeoutError(ctx context.Context, outcome, cause error) error {
	if n.serviceTasks.ctx.Err() != nil {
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
	if err := errors.Join(ctx.Err(), n.serviceTasks.ctx.Err()); err != nil {
		return err
	}
	var index uint64
	err := n.retry(ctx, func() (err error) {
		index, err = n.readIndex.join().wait(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if err := n.machine.waitApplied(ctx, index); err != nil {
		return fmt.Errorf("still catching up, at entry %d of %d", n.machine.applied(), index)
	}
	n.fetchFailure.Store(nil)
	n.caughtUpAt.Store(int64(time.Since(n.opened)))
	return nil
}

// isCurrent reports whether the file was lately found to be up to date.
func (n *Node) isCurrent() bool {
	at := time.Duration(n.caughtUpAt.Load())
	return at > 0 && time.Since(n.opened)-at < n.config.ElectionTimeout
}

func (n *Node) askReadIndex() (uint64, error) {
	return askLeader(n.serviceTasks.ctx, n, readIndexRoute, n.handleReadIndex, n.raft.CurrentTerm(), 0)
}

func (n *Node) handleTerm(_ context.Context, from raft.ServerID, _ nothing) (uint64, error) {
	n.transport.markHeard(from) // the answer may let a leader keep its leases
	return n.raft.CurrentTerm(), nil
}

// handleReadIndex returns the commit index, after making sure that no later
// leader could have acknowledged a write when the caller asked.
func (n *Node) handleReadIndex(ctx context.Context, from raft.ServerID, callerTerm uint64) (uint64, error) {
	l, err := n.leaderStateFor(ctx, from)
	if err != nil {
		return 0, err
	}
	index := n.raft.CommitIndex()
	return index, l.confirmLeadership(ctx, from, callerTerm)
}

// confirmLeadership succeeds if a majority of the voters has seen no later term. The
// caller's word counts, so that of three nodes a follower needs no third.
//
// Raft's VerifyLeader will not do: it counts non-voters, and answers to
// heartbeats that were sent before the question.
func (l *leaderState) confirmLeadership(ctx context.Context, caller raft.ServerID, callerTerm uint64) error {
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
		asked := l.termQuery(voter).join()
		go func() {
			term, err := asked.wait(ctx)
			agreed <- err == nil && term <= l.term
		}()
	}
	for range others {
		if <-agreed {
			missing--
			if missing == 0 {
				return nil
			}
		}
	}
	return rpc.Refuse("the leader cannot reach most of the cluster's voters")
}

func (l *leaderState) termQuery(voter raft.Server) *coalescer[uint64] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := l.node; l.termQueries[voter.ID] == nil {
		l.termQueries[voter.ID] = &coalescer[uint64]{tasks: n.raftTasks, call: func() (uint64, error) {
			ctx, cancel := context.WithTimeout(n.raftTasks.ctx, n.config.expiry())
			defer cancel()
			return termRoute.Call(ctx, n.client, peerOf(voter), nothing{})
		}}
	}
	return l.termQueries[voter.ID]
}
