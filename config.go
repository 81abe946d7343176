package duly

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/ops"
)

// A Backend stores an app's events and grants its leases. Whoever opens it
// closes it, after stopping the app. One that wraps another should have an
// Unwrap method: see [dcb.As].
type Backend interface {
	dcb.Store
	leader.Elector
}

// Config describes an app. Only Name is required.
type Config struct {
	// Name is the same for every instance of the deployment.
	Name string
	// Environment, such as "production", is passed to managed to-do lists.
	Environment string
	// Instance names this running copy, and must differ from all others. The
	// default is the cluster node's name, or is made from host and process.
	Instance string
	// Streams declares the streams beside "domain" that events may be in.
	Streams []string

	// Features add the read models, automations and policies.
	Features []Feature
	// Adapters satisfy the ports that the features ask for.
	Adapters []Adapter
	// HoldNoLeases keeps this instance from running automations and policies. It
	// still takes commands and keeps its read models.
	HoldNoLeases bool

	// Clock gives the time of events, decisions and due items. The default is
	// [time.Now].
	Clock func() time.Time
	// Logger receives the lifecycle events; a healthy app logs only at debug
	// level. The default is [slog.Default].
	Logger *slog.Logger
	// Listeners receive the lifecycle events too.
	Listeners []ops.Listener
	// Tracer is called around each command, item and reaction.
	Tracer ops.Tracer
}

func (c Config) runtime(backend Backend) processor.Config {
	config := processor.Config{
		Store: backend, Elector: backend, App: c.Name, Environment: c.Environment, Instance: c.Instance,
		Streams: slices.Concat([]string{dcb.DomainStream}, c.Streams), HoldNoLeases: c.HoldNoLeases,
		Now: c.Clock, Logger: cmp.Or(c.Logger, slog.Default()), Listeners: c.Listeners, Tracer: c.Tracer,
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Instance == "" {
		config.Instance = defaultInstance(backend)
	}
	return config
}

func defaultInstance(backend Backend) string {
	if node, ok := dcb.As[ops.NodeNamer](backend); ok {
		return node.NodeName()
	}
	host, _ := os.Hostname() // without one, the rest is unique all the same
	host, _, _ = strings.Cut(host, ".")
	// Containers share process ids, and one process may hold several apps.
	return fmt.Sprintf("%s-%d-%s", host, os.Getpid(), strings.ToLower(rand.Text()[:4]))
}

func (c Config) check(r *processor.Registry) {
	r.CheckName("Config.Name", c.Name)
	r.CheckName("Config.Instance", r.Instance)
	for _, stream := range c.Streams {
		r.CheckName("a name in Config.Streams", stream)
		if stream == dcb.SystemStream {
			r.Mistake("Config.Streams declares %q, which only Duly writes to: remove it, since any fold may read it", stream)
		}
	}
	if slices.ContainsFunc(c.Listeners, func(l ops.Listener) bool { return l == nil }) {
		r.Mistake("Config.Listeners holds nil: remove it")
	}
}
