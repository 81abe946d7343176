package processor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/feed"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/ops"
)

// startPatience is how long Start waits for a store that has no quorum yet.
const startPatience = 2 * time.Second

// Config is a runtime's surroundings, with all defaults filled in.
type Config struct {
	Store                      dcb.Store
	Elector                    leader.Elector
	App, Environment, Instance string
	// Streams are those that commands may write to.
	Streams      []string
	Now          func() time.Time
	Logger       *slog.Logger
	Listeners    []ops.Listener
	Tracer       ops.Tracer
	HoldNoLeases bool
}

// A Runtime is one instance of an app: its workers and what they share.
type Runtime struct {
	Config
	Executor *command.Executor
	Feed     *feed.Feed
	// Observe, if set before any step, sees each lifecycle event synchronously.
	Observe func(ops.Event)
	// Seed fixes the order in which the concurrent calls of an inline step go on.
	Seed uint64

	// These are fixed once the runtime is built.
	workers   []*Worker
	listeners []*listener
	// stopping ends when no new work may begin, and working when running work
	// must be dropped. beginStop and dropWork end them.
	stopping, working   context.Context
	beginStop, dropWork context.CancelFunc

	// deploying is a lock that a context can give up on. It guards each worker's deployed.
	deploying chan struct{}
	// deployed says that every worker has its starting point.
	deployed atomic.Bool
	// stepped says that a worker has been stepped by hand.
	stepped atomic.Bool
	// appended is the highest position that a write of this instance has returned.
	appended *atomic.Int64

	// mu guards the rest. finished is closed when the goroutines of Start have ended.
	mu       sync.Mutex
	started  bool
	finished chan struct{}
}

// NewRegistry returns the registry of a new runtime.
func NewRegistry(config Config) *Registry {
	appended := new(atomic.Int64)
	config.Store = deadlineStore{config.Store, appended}
	r := &Runtime{Config: config, Feed: feed.New(config.Store), deploying: make(chan struct{}, 1), appended: appended}
	r.working, r.dropWork = context.WithCancel(context.Background())
	r.stopping, r.beginStop = context.WithCancel(r.working)
	r.Executor = &command.Executor{
		Store: config.Store, Now: config.Now, App: config.App, Instance: config.Instance,
		Streams: config.Streams, Tracer: config.Tracer,
		Rejected: func(name, actor string, rejection error) {
			r.emit(ops.CommandRejected{Origin: ops.Origin{Instance: r.Instance, At: r.Now()}, Command: name, Actor: actor, Err: rejection})
		},
	}
	r.listeners = newListeners(config.Logger, config.Listeners)
	return &Registry{Runtime: r, added: map[*registration][]*Worker{}}
}

// Workers returns the workers in the order in which they were defined.
func (r *Runtime) Workers() []*Worker { return r.workers }

// Seen returns the highest position that this instance has read or written.
func (r *Runtime) Seen() dcb.Position { return max(r.Feed.Head(), dcb.Position(r.appended.Load())) }

// Worker returns the worker with the given name, never its companion, or nil.
func (r *Runtime) Worker(name string) *Worker {
	if i := slices.IndexFunc(r.workers, func(w *Worker) bool { return w.Name == name && !w.Companion }); i >= 0 {
		return r.workers[i]
	}
	return nil
}

// Deploy fixes the starting points of new processors. It must succeed before
// this instance writes an event, or a processor that starts "from now on" could
// miss that event.
func (r *Runtime) Deploy(ctx context.Context) error {
	if r.deployed.Load() {
		return nil
	}
	select {
	case r.deploying <- struct{}{}:
		defer func() { <-r.deploying }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for _, w := range r.workers {
		if w.Deploy == nil || w.deployed {
			continue
		}
		if err := w.Deploy(ctx); err != nil {
			return fmt.Errorf("deploy %s %q: %w", w.Kind, w.Name, err)
		}
		w.deployed = true
	}
	r.deployed.Store(true)
	return nil
}

// Execute runs a command that comes from outside the processors.
func (r *Runtime) Execute(ctx context.Context, cmd dcb.Command, call command.Call) (dcb.Result, error) {
	if err := r.Deploy(ctx); err != nil {
		return dcb.Result{}, err
	}
	return r.Executor.Execute(ctx, cmd, call)
}

// Start gives each worker its goroutine.
func (r *Runtime) Start(ctx context.Context) error {
	patience, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	// Without a quorum the app starts all the same, and deploys at its first write.
	err := r.Deploy(patience)
	if err != nil && patience.Err() == nil && !errors.Is(err, dcb.ErrUnavailable) && !errors.Is(err, dcb.ErrOutcomeUnknown) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case r.stopping.Err() != nil:
		return errors.New("the app was stopped and cannot start again: build a new one")
	case r.started:
		return errors.New("the app is already started")
	}
	r.started, r.finished = true, make(chan struct{})
	var running sync.WaitGroup
	for _, w := range r.workers {
		if !w.Leased || !r.HoldNoLeases {
			running.Go(w.run)
		}
	}
	if len(r.workers) > 0 {
		running.Go(func() { r.Feed.Follow(r.stopping) })
	}
	go func() {
		running.Wait()
		close(r.finished)
	}()
	return nil
}
