package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/duly-go/duly/leader/cluster"
)

// nodeFlags say which node of which cluster is meant.
type nodeFlags struct {
	Node         string `and:"node" group:"Cluster" placeholder:"NAME" help:"This node's name."`
	Peers        string `and:"node" group:"Cluster" placeholder:"NAME=HOST:PORT,..." help:"${peers_help}"`
	Certificates string `xor:"security" group:"Cluster" placeholder:"DIR" help:"${certificates_help}"`
	Insecure     bool   `xor:"security" group:"Cluster" help:"${insecure_help}"`
}

func (f nodeFlags) nodeConfig(dir string) (config cluster.Config, err error) {
	if f.Node == "" {
		return config, errors.New("a cluster's node needs --node and --peers")
	}
	config = cluster.Config{Node: f.Node, Dir: dir, Insecure: f.Insecure}
	config.Peers, err = cluster.ParsePeers(f.Peers)
	if err != nil {
		return config, fmt.Errorf("--peers: %w", err)
	}
	if f.Certificates != "" {
		config.TLS, err = cluster.LoadCredentials(f.Certificates, f.Node)
	}
	return config, err
}

// inFlags rewords an error about a cluster.Config for someone who has only the flags.
func inFlags(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.NewReplacer(
		"Config.TLS", "--certificates", "Config.Insecure", "--insecure", "Config.Listen", "--peer-listen", "Config.Dir", "--db",
	).Replace(err.Error()))
}

// founded reports how the founding of a cluster went, and what comes next.
func (f nodeFlags) founded(err error) error {
	if err == nil {
		fmt.Printf("%s is the only member of a new cluster: serve it, then the other nodes with empty folders\n", f.Node)
	}
	return inFlags(err)
}

// These are commands, not flags of serve, so that no restart can repeat one.
type clusterCommand struct {
	Certificates certificatesCommand `cmd:"" help:"Issue a TLS certificate to each node."`
	Import       importCommand       `cmd:"" help:"${import_help}"`
	Recover      recoverCommand      `cmd:"" help:"${recover_help}"`
}

type certificatesCommand struct {
	Dir   string   `arg:"" help:"The folder for the files. An authority that is there already signs them."`
	Nodes []string `arg:"" help:"The nodes' names."`
}

func (c certificatesCommand) Run() error { return cluster.WriteCertificates(c.Dir, c.Nodes...) }

type importCommand struct {
	DB string `required:"" placeholder:"DIR" help:"The node's folder, which must be empty."`
	nodeFlags
	File string `arg:"" help:"The bank's file, which nothing may be using. It is copied."`
}

func (c importCommand) Run(ctx context.Context) error {
	config, err := c.nodeConfig(c.DB)
	if err != nil {
		return err
	}
	return c.founded(cluster.Import(ctx, config, c.File))
}

type recoverCommand struct {
	DB string `required:"" placeholder:"DIR" help:"The surviving node's folder."`
	nodeFlags
	AcceptLoss bool `help:"Confirm that writes which had not reached this node are lost, acknowledged or not."`
}

func (c recoverCommand) Run(ctx context.Context) error {
	config, err := c.nodeConfig(c.DB)
	if err != nil {
		return err
	}
	if !c.AcceptLoss {
		return fmt.Errorf("node %s may lack acknowledged writes, which would be lost: "+
			"keep the other nodes down, check that none has more events, then add --accept-loss", c.Node)
	}
	return c.founded(cluster.Recover(ctx, config))
}
