package placement

import (
	"testing"
	"time"

	"github.com/duly-go/duly/internal/eventlog"
	"github.com/google/go-cmp/cmp"
)

type grant = eventlog.Grant

func TestPlace(t *testing.T) {
	claiming := func(node string, spread bool, leases ...string) Member {
		c := Member{Node: node, Leader: node == "leader", Healthy: true}
		for _, lease := range leases {
			c.Claims = append(c.Claims, Claim{ID: node + lease, Lease: lease, Instance: node, Spread: spread})
		}
		return c
	}
	with := func(c Member, change func(*Member)) Member { change(&c); return c }
	to := func(node, lease string) grant {
		return grant{Lease: lease, Node: node, Instance: node, Claim: node + lease}
	}
	leader, idleLeader := claiming("leader", false, "x"), claiming("leader", false)
	b, c := claiming("b", false, "x"), claiming("c", false, "x")
	waitedLong := with(claiming("c", false, "x"), func(c *Member) { c.Claims[0].Waited = time.Hour })
	unhealthy := func(c *Member) { c.Healthy = false }
	starting := func(c *Member) { c.Starting = true }

	for name, test := range map[string]struct {
		held    []grant
		members []Member
		want    []grant
	}{
		"the leader comes first":           {nil, []Member{b, leader}, []grant{to("leader", "x")}},
		"or else a node that has it":       {nil, []Member{idleLeader, b}, []grant{to("b", "x")}},
		"the one that has waited longest":  {nil, []Member{b, waitedLong}, []grant{to("c", "x")}},
		"a starting node waits a moment":   {nil, []Member{idleLeader, with(b, starting)}, nil},
		"a starting leader does not":       {nil, []Member{with(leader, starting), b}, []grant{to("leader", "x")}},
		"an unhealthy node gets nothing":   {nil, []Member{with(leader, unhealthy), b}, []grant{to("b", "x")}},
		"a live holder keeps it":           {[]grant{to("b", "x")}, []Member{leader, b}, nil},
		"so does one not yet heard from":   {[]grant{to("b", "x")}, []Member{leader, {Node: "b", Unheard: true}}, nil},
		"and one that lags":                {[]grant{to("b", "x")}, []Member{leader, with(b, unhealthy)}, nil},
		"a dead holder's lease moves":      {[]grant{to("b", "x")}, []Member{idleLeader, c}, []grant{to("c", "x")}},
		"a released lease is freed":        {[]grant{to("b", "x")}, []Member{claiming("b", false)}, []grant{{Lease: "x"}}},
		"a free lease is not freed again":  {[]grant{{Lease: "x"}}, []Member{idleLeader}, nil},
		"a new claim is a new acquisition": {[]grant{{Lease: "x", Node: "b", Claim: "earlier"}}, []Member{b}, []grant{to("b", "x")}},
		"spread counts what is held": {
			[]grant{to("b", "w"), to("b", "x")},
			[]Member{claiming("b", true, "w", "x", "y", "z"), claiming("leader", true, "w", "x", "y", "z")},
			[]grant{to("leader", "y"), to("leader", "z")},
		},
		"a starting node takes only its share": {
			nil, []Member{with(claiming("b", true, "x", "y"), starting), idleLeader}, []grant{to("b", "x")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			held := map[string]eventlog.Holding{}
			for _, g := range test.held {
				held[g.Lease] = eventlog.Holding{Grant: g, Token: 1}
			}
			if diff := cmp.Diff(test.want, Place(held, test.members)); diff != "" {
				t.Fatalf("the grants (-want +got):\n%s", diff)
			}
			for _, g := range test.want {
				held[g.Lease] = eventlog.Holding{Grant: g, Token: 2}
			}
			if diff := cmp.Diff([]grant(nil), Place(held, test.members)); diff != "" {
				t.Fatalf("the grants once those are applied (-want +got):\n%s", diff)
			}
		})
	}
}
