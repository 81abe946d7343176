// Banking is a small bank built on Duly. Without arguments it gives a tour.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/examples/banking/bank"
	"github.com/duly-go/duly/examples/banking/gateway"
	"github.com/duly-go/duly/examples/banking/transfers"
)

// stopGrace is how long work under way may take to finish at shutdown.
const stopGrace = 10 * time.Second

type commandLine struct {
	Tour    tourCommand    `cmd:"" default:"1" help:"Tell the bank's story on a temporary file. This is the default."`
	Run     runCommand     `cmd:"" help:"Execute a file of requests, wait for the work they cause, and print a summary."`
	Serve   serveCommand   `cmd:"" help:"Take requests over HTTP."`
	Cluster clusterCommand `cmd:"" help:"Prepare or repair a cluster."`
}

// longHelp holds the help texts that are too long for a struct tag, which cannot be broken into lines.
var longHelp = kong.Vars{
	"db_help": "The bank's file, which several processes may share, or with --node the node's folder. " +
		"It is created if it is missing.",
	"rate_help":         "How many gateway calls may begin in a second, over all instances. There is no limit by default.",
	"token_help":        "Put the console at /ops/ behind this token. Without one it is open to this machine only.",
	"peers_help":        "Where the nodes reach each other, this one included.",
	"certificates_help": "Use mutual TLS between nodes, with the files that 'cluster certificates' made.",
	"insecure_help":     "Allow plain TCP beyond loopback. Whoever reaches a node's port can then change the log.",
	"import_help":       "Found a cluster from one machine's file. Then serve this node, and the others with empty folders.",
	"recover_help": "Found a new cluster from a stopped node, after most nodes are lost for good. " +
		"Writes that had not reached it are lost.",
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	parsed := kong.Parse(&commandLine{}, kong.Name("banking"), kong.Description("A small bank built on Duly."),
		kong.BindTo(ctx, (*context.Context)(nil)), longHelp)
	parsed.FatalIfErrorf(parsed.Run())
}

// A flag beyond these is a slip of the finger.
const (
	maxWorkers = 10_000
	maxRate    = 1_000_000
)

type gatewayFlags struct {
	Gateway    string        `placeholder:"URL" help:"Post transfers to this URL instead of the built-in simulator."`
	RetryDelay time.Duration `default:"5s" help:"First wait after a declined transfer or an outage. It doubles."`
	Workers    int           `default:"1" help:"How many gateway calls may be in flight. Each account's transfers go one at a time."`
	Rate       int           `placeholder:"N" help:"${rate_help}"`
}

func (f gatewayFlags) config(db string) (config bank.Config, err error) {
	switch {
	case f.RetryDelay <= 0 || f.RetryDelay > 24*time.Hour:
		return config, fmt.Errorf("--retry-delay must be above 0 and at most 24h, not %s", f.RetryDelay)
	case f.Workers < 1 || f.Workers > maxWorkers:
		return config, fmt.Errorf("--workers must be from 1 to %d, not %d", maxWorkers, f.Workers)
	case f.Rate < 0 || f.Rate > maxRate:
		return config, fmt.Errorf("--rate must be from 1 to %d calls a second, or 0 for no limit, not %d", maxRate, f.Rate)
	}
	config = bank.Config{
		Gateway: &gateway.Simulator{}, RetryDelay: f.RetryDelay, SnapshotDir: filepath.Clean(db) + "-snapshots",
		Limits: transfers.Limits{Workers: f.Workers, CallsPerSecond: f.Rate},
	}
	if f.Gateway != "" {
		config.Gateway, err = gateway.NewHTTP(f.Gateway)
	}
	return config, err
}

// withBank runs a bank for as long as use does.
func withBank(ctx context.Context, backend duly.Backend, config bank.Config, use func(*bank.Bank) error) error {
	b, err := bank.Build(backend, config)
	if err != nil {
		return err
	}
	if err := b.Start(ctx); err != nil {
		return err
	}
	err = use(b)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	return errors.Join(err, b.Stop(grace))
}
