package main

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/leader/cluster"
	"github.com/duly-go/duly/ops"
)

type clusterCommand struct {
	Members membersCommand `cmd:"" aliases:"status" help:"Show the members, and where each processor runs. Needs --url."`
	Remove  removeCommand  `cmd:"" help:"Take a member out of the cluster for good. Needs --url."`
	Certs   certsCommand   `cmd:"" aliases:"certificates" help:"Issue certificates to nodes, and make their authority if there is none."`
	Import  foundCommand   `cmd:"" help:"Found a cluster from the store or backup at --db."`
	Recover recoverCommand `cmd:"" help:"Make a stopped node the only member of a new cluster, when most voters are lost for good."`
}

type membersCommand struct{}

func (membersCommand) Run(ctx context.Context, in *invocation) error {
	r, err := in.console()
	if err != nil {
		return err
	}
	defer r.close()
	seen, err := get[ops.Cluster](ctx, r, consoleapi.RouteCluster, nil)
	if err != nil {
		return err
	}
	if seen.Problem != "" {
		in.note("node %s cannot take writes: %s", seen.Node, seen.Problem)
	}
	err = answer(in, seen, "cluster %s as %s sees it: term %d, led by %s",
		cmp.Or(seen.ID, "-"), seen.Node, seen.Term, cmp.Or(seen.Leader, "nobody"))
	if err != nil || in.JSON {
		return err
	}
	members := newTable("MEMBER", "ADDRESS", "ROLE", "REACHABLE", "LAG", "PROBLEM")
	for _, m := range seen.Members {
		members.add(memberRow(m, seen.Leader)...)
	}
	leases := newTable("PROCESSOR", "NODE", "INSTANCE", "TOKEN")
	for _, l := range seen.Leases {
		leases.add(l.Name, l.Node, l.Instance, strconv.FormatInt(l.Token, 10))
	}
	return cmp.Or(in.say(""), members.print(in.stdout), in.say(""), leases.print(in.stdout))
}

func memberRow(m ops.ClusterMember, leader string) []string {
	role, reachable, lag := "voter", "no", ""
	if m.Name == leader {
		role = "leader"
	} else if !m.Voter {
		role = "catching up"
	}
	if leader == "" {
		reachable = "" // only a leader knows
	} else if m.Reachable {
		reachable = "yes"
	}
	if m.Lag >= 0 {
		lag = strconv.FormatInt(m.Lag, 10)
	}
	return []string{m.Name, m.Address, role, reachable, lag, m.Problem}
}

type removeCommand struct {
	Member   string   `arg:"" help:"The member's name."`
	Reason   string   `required:"" placeholder:"WHY" help:"Why, for the record."`
	Operator operator `embed:""`
}

func (c removeCommand) Run(ctx context.Context, in *invocation) error {
	r, err := in.console()
	if err != nil {
		return err
	}
	defer r.close()
	removal := consoleapi.Removal{Member: c.Member, Reason: c.Reason}
	removed, err := post[consoleapi.Removed](ctx, r, consoleapi.RouteRemovals, c.Operator.name(in), removal)
	if err != nil {
		return err
	}
	return answer(in, removed, "removed %s, which can come back only with an empty folder", removed.Member)
}

type certsCommand struct {
	Dir   string   `required:"" json:"dir" placeholder:"DIR" help:"The folder for the certificates. Files that are there are kept."`
	Nodes []string `arg:"" json:"nodes" help:"The names of the nodes."`
}

func (c certsCommand) Run(in *invocation) error {
	if err := cluster.WriteCertificates(c.Dir, c.Nodes...); err != nil {
		return err
	}
	return answer(in, c, "%s has certificates for %s: "+
		"give each node authority.pem and its own node-NAME.pem and node-NAME.key, and keep authority.key elsewhere",
		c.Dir, strings.Join(c.Nodes, ", "))
}

// A founder is the first member of a new cluster, as its app will configure it.
type founder struct {
	Node  string `required:"" json:"node" placeholder:"NAME" help:"The node's name."`
	Dir   string `required:"" json:"dir" placeholder:"DIR" help:"The node's folder."`
	Peers string `required:"" json:"peers" placeholder:"LIST" help:"Every node's address: a=10.0.0.1:7000,b=10.0.0.2:7000."`
}

func (f founder) found(ctx context.Context, in *invocation, found func(context.Context, cluster.Config) error) error {
	peers, err := cluster.ParsePeers(f.Peers)
	if err != nil {
		return usage("--peers: %w", err)
	}
	in.progress.show("founding", 0, 0)
	// Founding opens no connection, so it needs no certificates.
	if err := found(ctx, cluster.Config{Node: f.Node, Dir: f.Dir, Peers: peers, Insecure: true}); err != nil {
		return err
	}
	return answer(in, f, "%s is the only member of a new cluster: start it, then the other nodes with empty folders", f.Node)
}

type foundCommand struct {
	Founder founder `embed:""`
}

func (c foundCommand) Run(ctx context.Context, in *invocation) error {
	path, err := in.file()
	if err != nil {
		return err
	}
	return c.Founder.found(ctx, in, func(ctx context.Context, config cluster.Config) error { return cluster.Import(ctx, config, path) })
}

type recoverCommand struct {
	Founder    founder `embed:""`
	AcceptLoss bool    `help:"Confirm that writes which had not reached this node are lost, acknowledged or not."`
}

func (c recoverCommand) Run(ctx context.Context, in *invocation) error {
	if !c.AcceptLoss {
		return fail(exitRefused, "writes that had not reached node %s will be lost, acknowledged or not: "+
			"make sure that the other nodes stay down and that this one has the most events, then add --accept-loss", c.Founder.Node)
	}
	return c.Founder.found(ctx, in, cluster.Recover)
}
