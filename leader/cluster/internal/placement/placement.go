// Package placement decides which node of a cluster gets which lease. It has no
// clock and no state: the leader calls [Place] with all that it knows.
package placement

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/duly-go/duly/internal/eventlog"
)

// A Claim is one call of Acquire, from when it is made until its lease ends.
// Nodes send it to the leader, so the names of its fields are a wire format.
type Claim struct {
	ID       string // never repeats, even after a restart
	Lease    string
	Instance string
	Spread   bool
	Waited   time.Duration // how long ago the call was made
}

// A Member is a node that the leader takes to be alive.
type Member struct {
	Node     string
	Leader   bool
	Unheard  bool // it has not yet told this leader its claims
	Healthy  bool // it is caught up and its disk works
	Starting bool // it has only just made its first claim
	Claims   []Claim
}

// Place returns the grants that change a holder. A lease stays with a live node
// that still claims it. A free one goes to the leader, or if it is Spread to the
// node with the fewest such; among equals, to the oldest claim. While all who claim
// it are starting, it waits for the preferred node to claim it too, since a
// deployment's nodes start at about the same time.
func Place(held map[string]eventlog.Holding, members []Member) []eventlog.Grant {
	type candidate struct {
		member *Member
		Claim
	}
	candidates := map[string][]candidate{}
	kept := map[string]bool{}
	spreadCount := map[string]int{}
	for name, holder := range held {
		candidates[name] = nil
		kept[name] = slices.ContainsFunc(members, func(m Member) bool { return m.Unheard && m.Node == holder.Node })
	}
	for i := range members {
		m := &members[i]
		for _, claim := range m.Claims {
			if held[claim.Lease].Claim == claim.ID {
				kept[claim.Lease] = true
				if claim.Spread {
					spreadCount[m.Node]++
				}
			} else if m.Healthy {
				candidates[claim.Lease] = append(candidates[claim.Lease], candidate{m, claim})
			}
		}
	}

	var grants []eventlog.Grant
	for _, name := range slices.Sorted(maps.Keys(candidates)) {
		if kept[name] {
			continue
		}
		next := eventlog.Grant{Lease: name}
		if waiting := candidates[name]; len(waiting) > 0 {
			rank := func(m *Member) int {
				if waiting[0].Spread {
					return spreadCount[m.Node]
				}
				if m.Leader {
					return 0
				}
				return 1
			}
			best := slices.MinFunc(waiting, func(a, b candidate) int {
				return cmp.Or(cmp.Compare(rank(a.member), rank(b.member)), cmp.Compare(b.Waited, a.Waited), cmp.Compare(a.ID, b.ID))
			})
			betterMayCome := slices.ContainsFunc(members, func(m Member) bool { return rank(&m) < rank(best.member) })
			anyPastStartup := slices.ContainsFunc(waiting, func(b candidate) bool { return !b.member.Starting })
			if anyPastStartup || !betterMayCome {
				next = eventlog.Grant{Lease: name, Node: best.member.Node, Instance: best.Instance, Claim: best.ID}
				if best.Spread {
					spreadCount[best.member.Node]++
				}
			}
		}
		if next.Claim != held[name].Claim {
			grants = append(grants, next)
		}
	}
	return grants
}
