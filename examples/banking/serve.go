package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/examples/banking/bank"
)

type serveCommand struct {
	DB     string `required:"" placeholder:"FILE" help:"The bank's file, created if it is missing. Several processes may share it."`
	Listen string `default:"127.0.0.1:8080" help:"The address of the HTTP API, which has no authentication. Port 0 picks a free one."`
	gatewayFlags
}

func (c serveCommand) Run(ctx context.Context) error {
	config, err := c.config()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	backend, err := sqlite.Open(ctx, c.DB)
	if err != nil {
		return err
	}
	defer backend.Close()
	return withBank(ctx, backend, config, func(b *bank.Bank) error {
		fmt.Printf("listening on http://%s\n", listener.Addr())
		return serve(ctx, listener, routes(b))
	})
}

// routes is all that the process serves. Handlers for operators go on this mux.
func routes(b *bank.Bank) http.Handler {
	mux := b.Routes()
	return mux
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
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
