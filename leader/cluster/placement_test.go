package cluster

import (
	"testing"
	"time"

	"github.com/duly-go/duly/internal/eventlog"
)

func TestPlace(t *testing.T) {
	claiming := func(node string, spread bool, leases ...string) contender {
		c := contender{Node: node, Leader: node == "leader", Healthy: true}
		for _, lease := range leases {
			c.Claims = append(c.Claims, claim{ID: node + lease, Lease: lease, Instance: node, Spread: spread})
		}
		return c
	}
	with := func(c contender, change func(*contender)) contender { change(&c); return c }
	to := func(node, lease string) grant {
		return grant{Lease: lease, Node: node, Instance: node, Claim: node + lease}
	}
	leader, idleLeader, b, c := claiming("leader", false, "x"), claiming("leader", false), claiming("b", false, "x"), claiming("c", false, "x")
	starting := func(c *contender) { c.Starting = true }

	for name, test := range map[string]struct {
		held       []grant
		contenders []contender
		want       []grant
	}{
		"the leader comes first":           {nil, []contender{b, leader}, []grant{to("leader", "x")}},
		"or else a node that has it":       {nil, []contender{idleLeader, b}, []grant{to("b", "x")}},
		"the one that has waited longest":  {nil, []contender{b, with(claiming("c", false, "x"), func(c *contender) { c.Claims[0].Waited = time.Hour })}, []grant{to("c", "x")}},
		"a starting node waits a moment":   {nil, []contender{idleLeader, with(b, starting)}, nil},
		"a starting leader does not":       {nil, []contender{with(leader, starting), b}, []grant{to("leader", "x")}},
		"an unfit node gets nothing":       {nil, []contender{with(leader, func(c *contender) { c.Healthy = false }), b}, []grant{to("b", "x")}},
		"a live holder keeps it":           {[]grant{to("b", "x")}, []contender{leader, b}, nil},
		"so does one not yet heard from":   {[]grant{to("b", "x")}, []contender{leader, {Node: "b", Unheard: true}}, nil},
		"and one that lags":                {[]grant{to("b", "x")}, []contender{leader, with(b, func(c *contender) { c.Healthy = false })}, nil},
		"a dead holder's lease moves":      {[]grant{to("b", "x")}, []contender{idleLeader, c}, []grant{to("c", "x")}},
		"a released lease is freed":        {[]grant{to("b", "x")}, []contender{claiming("b", false)}, []grant{{Lease: "x"}}},
		"a free lease is not freed again":  {[]grant{{Lease: "x"}}, []contender{idleLeader}, nil},
		"a new claim is a new acquisition": {[]grant{{Lease: "x", Node: "b", Claim: "earlier"}}, []contender{b}, []grant{to("b", "x")}},
		"spread counts what is held": {
			[]grant{to("b", "w"), to("b", "x")},
			[]contender{claiming("b", true, "w", "x", "y", "z"), claiming("leader", true, "w", "x", "y", "z")},
			[]grant{to("leader", "y"), to("leader", "z")},
		},
		"a starting node takes only its share": {
			nil, []contender{with(claiming("b", true, "x", "y"), starting), idleLeader}, []grant{to("b", "x")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			held := map[string]eventlog.Holding{}
			for _, g := range test.held {
				held[g.Lease] = eventlog.Holding{Grant: g, Token: 1}
			}
			wantEqual(t, "the grants", place(held, test.contenders), test.want)
			for _, g := range test.want {
				held[g.Lease] = eventlog.Holding{Grant: g, Token: 2}
			}
			wantEqual(t, "the grants of the next round", place(held, test.contenders), nil)
		})
	}
}
