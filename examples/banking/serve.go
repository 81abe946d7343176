package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/examples/banking/bank"
	"github.com/duly-go/duly/leader/cluster"
	"github.com/duly-go/duly/ops/console"
)

type serveCommand struct {
	DB     string `required:"" placeholder:"PATH" help:"${db_help}"`
	Listen string `default:"127.0.0.1:8080" help:"The address of the HTTP API, which has no authentication. Port 0 picks a free one."`
	gatewayFlags
	consoleFlags
	nodeFlags
	Bootstrap  bool   `group:"Cluster" help:"Found the cluster, at its first start. Without it an empty node joins its peers."`
	PeerListen string `group:"Cluster" placeholder:"ADDR" help:"The address to bind for the other nodes, if not this node's in --peers."`
}

func (c serveCommand) Run(ctx context.Context) error {
	config, err := c.config(c.DB)
	if err != nil {
		return err
	}
	authorize, err := c.authorizer()
	if err != nil {
		return err
	}
	measure, metrics, err := prometheusMetrics()
	if err != nil {
		return err
	}
	config.App.Features = append(config.App.Features, measure)
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	backend, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer backend.Close()
	return withBank(ctx, backend, config, func(b *bank.Bank) error {
		operate, err := console.New(b.App, authorize)
		if err != nil {
			return err
		}
		mux := b.Routes()
		mux.Handle("/ops/", operate)
		mux.Handle("GET /metrics", metrics)
		fmt.Printf("listening on http://%s\nthe console is at /ops/, and metrics at /metrics\n", listener.Addr())
		return serve(ctx, listener, mux)
	})
}

type closableBackend interface {
	duly.Backend
	io.Closer
}

// open is all that differs between one machine and several.
func (c serveCommand) open(ctx context.Context) (closableBackend, error) {
	if c.nodeFlags == (nodeFlags{}) && !c.Bootstrap && c.PeerListen == "" {
		if info, err := os.Stat(c.DB); err == nil && info.IsDir() {
			return nil, fmt.Errorf("%s is a folder: add --node and --peers for a cluster's node, or name a file for one machine", c.DB)
		}
		return sqlite.Open(ctx, c.DB)
	}
	config, err := c.nodeConfig(c.DB)
	if err != nil {
		return nil, err
	}
	config.Bootstrap, config.Listen = c.Bootstrap, c.PeerListen
	node, err := cluster.Open(ctx, config)
	return node, inFlags(err)
}

// serve answers until ctx ends, and then lets the requests under way finish.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadTimeout: 5 * time.Second, IdleTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		return server.Close()
	}
	return nil
}
