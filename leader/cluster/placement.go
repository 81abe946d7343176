package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/duly-go/duly/internal/eventlog"
)

// A claim is one call of Acquire, from when it is made until its lease ends.
type claim struct {
	ID       string
	Lease    string
	Instance string
	Spread   bool
	// Waited is how long ago the call was made.
	Waited time.Duration
}

type grant = eventlog.Grant

// A contender is a live member, as placement sees it.
type contender struct {
	Node   string
	Leader bool
	// Unheard says that it has not yet told this leader its claims.
	Unheard bool
	// Healthy says that it is caught up and its disk works.
	Healthy bool
	// Starting says that it has only just made its first claim.
	Starting bool
	Claims   []claim
}

// place returns the grants that change a holder. A lease stays with a live node
// that still claims it. A free one goes to the leader, or if it is Spread to the
// node with the fewest such. While all who claim it are starting, it waits for
// that node to claim it too, since a deployment's nodes start at about the same time.
func place(held map[string]eventlog.Holding, contenders []contender) []grant {
	type bid struct {
		by *contender
		claim
	}
	bids := map[string][]bid{}
	kept := map[string]bool{}
	spread := map[string]int{}
	for name, holder := range held {
		bids[name] = nil
		kept[name] = slices.ContainsFunc(contenders, func(c contender) bool { return c.Unheard && c.Node == holder.Node })
	}
	for i := range contenders {
		c := &contenders[i]
		for _, claim := range c.Claims {
			if held[claim.Lease].Claim == claim.ID {
				kept[claim.Lease] = true
				if claim.Spread {
					spread[c.Node]++
				}
			} else if c.Healthy {
				bids[claim.Lease] = append(bids[claim.Lease], bid{c, claim})
			}
		}
	}

	var grants []grant
	for _, name := range slices.Sorted(maps.Keys(bids)) {
		if kept[name] {
			continue
		}
		next := grant{Lease: name}
		if offers := bids[name]; len(offers) > 0 {
			rank := func(c *contender) int {
				if offers[0].Spread {
					return spread[c.Node]
				}
				if c.Leader {
					return 0
				}
				return 1
			}
			best := slices.MinFunc(offers, func(a, b bid) int {
				return cmp.Or(cmp.Compare(rank(a.by), rank(b.by)), cmp.Compare(b.Waited, a.Waited), cmp.Compare(a.ID, b.ID))
			})
			betterMayCome := slices.ContainsFunc(contenders, func(c contender) bool { return rank(&c) < rank(best.by) })
			overdue := slices.ContainsFunc(offers, func(b bid) bool { return !b.by.Starting })
			if overdue || !betterMayCome {
				next = grant{Lease: name, Node: best.by.Node, Instance: best.Instance, Claim: best.ID}
				if best.Spread {
					spread[best.by.Node]++
				}
			}
		}
		if next.Claim != held[name].Claim {
			grants = append(grants, next)
		}
	}
	return grants
}
