package cluster

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/leader/cluster/internal/placement"
)

// startingTime is how long a node's first claims wait for those of the other nodes.
const startingTime = time.Second

// claims is a node's side of the leases. It lists its claims in every pulse, and
// learns of grants from its own file. A claim that it stops listing is freed.
type claims struct {
	node *Node

	mu      sync.Mutex
	count   int64
	firstAt time.Time
	open    []*lease
	// validUntil is when the leader may begin to take this node for dead.
	validUntil  time.Time
	expiryTimer *time.Timer
}

func (c *claims) add(candidate leader.Candidate) *lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count++; c.count == 1 {
		c.firstAt = time.Now()
	}
	l := &lease{
		node: c.node, since: time.Now(), granted: make(chan struct{}), lost: make(chan struct{}),
		claim: placement.Claim{
			ID:    fmt.Sprintf("%s/%d/%d", c.node.id, c.node.run, c.count),
			Lease: candidate.Lease, Instance: candidate.Instance, Spread: candidate.Spread,
		},
	}
	c.open = append(c.open, l)
	c.node.keepaliveWakeup.notify()
	return l
}

func (c *claims) list() (listed []placement.Claim, starting bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed = make([]placement.Claim, len(c.open))
	for i, l := range c.open {
		listed[i] = l.claim
		listed[i].Waited = time.Since(l.since)
	}
	return listed, time.Since(c.firstAt) < startingTime
}

// extend lets this node hold leases until the given time.
func (c *claims) extend(until time.Time) {
	c.mu.Lock()
	c.validUntil = until
	if c.expiryTimer == nil {
		c.expiryTimer = time.AfterFunc(time.Until(until), c.reconcile)
	} else {
		c.expiryTimer.Reset(time.Until(until))
	}
	c.mu.Unlock()
	c.reconcile()
}

// dropHeld ends the leases that are held. Candidates go on standing.
func (c *claims) dropHeld() { c.extend(time.Time{}) }

// reconcile starts and ends leases to match the file and the clock.
func (c *claims) reconcile() {
	c.mu.Lock()
	defer c.mu.Unlock()
	holdings, valid := c.node.machine.leases(), time.Now().Before(c.validUntil)
	c.end(func(l *lease) bool {
		holding := holdings[l.claim.Lease]
		ours := valid && holding.Claim == l.claim.ID
		if l.fence.Token != 0 {
			return !ours || holding.Token != l.fence.Token
		}
		if ours {
			l.fence = dcb.Fence{Lease: l.claim.Lease, Token: holding.Token}
			close(l.granted)
		}
		return false
	})
}

func (c *claims) withdraw(l *lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(func(open *lease) bool { return open == l })
}

func (c *claims) withdrawAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(func(*lease) bool { return true })
	if c.expiryTimer != nil {
		c.expiryTimer.Stop()
	}
}

// end needs c.mu.
func (c *claims) end(over func(*lease) bool) {
	c.open = slices.DeleteFunc(c.open, func(l *lease) bool {
		if !over(l) {
			return false
		}
		close(l.lost)
		c.node.keepaliveWakeup.notify()
		return true
	})
}

func (c *claims) has(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.open, func(l *lease) bool { return l.claim.ID == id })
}
