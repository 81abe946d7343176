package cluster

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/leader/cluster/internal/placement"
)

// Acquire claims a lease, and waits until the leader grants it, ctx ends or
// the node closes. A free lease goes to the leader's own candidate if there is one,
// and a Spread lease to the node that has the fewest. A holder keeps it while it
// reaches the leader and its disk works, so a change of leader interrupts no work
// on the other nodes.
func (n *Node) Acquire(ctx context.Context, candidate leader.Candidate) (leader.Lease, error) {
	if err := checkCandidate(candidate); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l := n.claims.add(candidate)
	select {
	case <-l.granted:
		return l, nil
	case <-ctx.Done():
		l.Release()
		return nil, ctx.Err()
	case <-n.serviceTasks.ctx.Done():
		l.Release()
		return nil, dcb.ErrClosed
	}
}

func checkCandidate(candidate leader.Candidate) error {
	if name := candidate.Instance; name == "" || len(name) > dcb.MaxNameBytes || !utf8.ValidString(name) {
		return fmt.Errorf("%w: a candidate for lease %.80q needs an instance name of 1 byte to 1 KiB in UTF-8",
			dcb.ErrInvalid, candidate.Lease)
	}
	// A lease's name is good if a fence can carry it.
	return dcb.ValidateAppend(dcb.AppendRequest{Fence: dcb.Fence{Lease: candidate.Lease, Token: 1}})
}

// Holders describes the leases as this node's file has them, each with the
// newest report that has come its way. It needs no quorum.
func (n *Node) Holders(context.Context) ([]leader.Holder, error) {
	if n.serviceTasks.ctx.Err() != nil {
		return nil, dcb.ErrClosed
	}
	var holders []leader.Holder
	for _, h := range n.holdings() {
		report := bytes.Clone(n.reports.get(h.Lease))
		holders = append(holders, leader.Holder{Lease: h.Lease, Instance: h.Instance, Token: h.Token, Report: report})
	}
	return holders, nil
}

// holdings is sorted by name. It shows as free what this node has given up,
// though the leader may not know yet.
func (n *Node) holdings() []eventlog.Holding {
	leases := n.machine.leases()
	var holdings []eventlog.Holding
	for _, name := range slices.Sorted(maps.Keys(leases)) {
		holding := leases[name]
		if holding.Node == string(n.id) && !n.claims.has(holding.Claim) {
			holding.Grant = eventlog.Grant{Lease: name}
		}
		holdings = append(holdings, holding)
	}
	return holdings
}

// A lease begins as a claim, and has its fence once granted is closed.
type lease struct {
	node          *Node
	claim         placement.Claim
	since         time.Time     // when the claim was made
	granted, lost chan struct{} // closed under claims.mu
	fence         dcb.Fence     // set once, before granted is closed
	reportCount   atomic.Int64  // orders this holder's reports
}

func (l *lease) wasGranted() bool      { return l.fence.Token != 0 }
func (l *lease) Fence() dcb.Fence      { return l.fence }
func (l *lease) Lost() <-chan struct{} { return l.lost }
func (l *lease) Release()              { l.node.claims.withdraw(l) }

func (l *lease) Report(_ context.Context, report []byte) error {
	if len(report) > leader.MaxReportBytes {
		return fmt.Errorf("%w: a report of %d bytes is over the limit of %d: shorten it",
			dcb.ErrInvalid, len(report), leader.MaxReportBytes)
	}
	if isClosed(l.lost) {
		return fmt.Errorf("%w: lease %.80q was released or lost", dcb.ErrFenced, l.fence.Lease)
	}
	sequence := l.reportCount.Add(1)
	l.node.reports.put(l.fence.Lease, reportVersion{l.fence.Token, sequence}, bytes.Clone(report))
	return nil
}
