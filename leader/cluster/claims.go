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

// claims is a node's side of the leases. It lists its claims in every keepalive,
// and learns of grants from its own file. A claim that it stops listing is freed.
type claims struct {
	node *Node

	mu          sync.Mutex  // guards the rest, and each lease's fence until it is granted
	count       int64       // of the claims ever made, for their ids
	firstAt     time.Time   // when the first was made
	open        []*lease    // waiting or held
	validUntil  time.Time   // held leases end then, just before the leader may take this node for dead
	expiryTimer *time.Timer // calls reconcile at validUntil
}

// add makes a claim, and has it sent to the leader at once.
func (c *claims) add(candidate leader.Candidate) *lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count++
	if c.count == 1 {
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

// list also reports whether the first claim is younger than startingTime.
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

// dropHeld ends the leases that are held. Claims that wait go on waiting.
func (c *claims) dropHeld() { c.extend(time.Time{}) }

// reconcile starts the leases that the file grants to this node's claims, and ends
// those that it no longer does or whose time has run out.
func (c *claims) reconcile() {
	c.mu.Lock()
	defer c.mu.Unlock()
	holdings, valid := c.node.machine.leases(), time.Now().Before(c.validUntil)
	isOurs := func(l *lease) bool { return valid && holdings[l.claim.Lease].Claim == l.claim.ID }
	for _, l := range c.open {
		if !l.wasGranted() && isOurs(l) {
			l.fence = dcb.Fence{Lease: l.claim.Lease, Token: holdings[l.claim.Lease].Token}
			close(l.granted)
		}
	}
	c.endIf(func(l *lease) bool {
		return l.wasGranted() && (!isOurs(l) || holdings[l.claim.Lease].Token != l.fence.Token)
	})
}

func (c *claims) withdraw(l *lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endIf(func(open *lease) bool { return open == l })
}

func (c *claims) withdrawAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endIf(func(*lease) bool { return true })
	if c.expiryTimer != nil {
		c.expiryTimer.Stop()
	}
}

// endIf needs c.mu.
func (c *claims) endIf(over func(*lease) bool) {
	for _, l := range c.open {
		if over(l) {
			close(l.lost)
			c.node.keepaliveWakeup.notify()
		}
	}
	c.open = slices.DeleteFunc(c.open, over)
}

func (c *claims) has(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.open, func(l *lease) bool { return l.claim.ID == id })
}
