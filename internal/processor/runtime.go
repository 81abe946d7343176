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

const (
	// startPatience is how long Start waits for a store that has no quorum yet.
	startPatience = 2 * time.Second
	// unwindGrace is how long a cancelled handler has to return before it is named.
	unwindGrace = 25 * time.Millisecond
)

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

	workers   []*Worker
	listeners []*listener
	deploying chan struct{}
	deployed  atomic.Bool
	stepped   atomic.Bool

	// stopping ends when no new work may begin, and working when running work
	// must be dropped.
	stopping, working   context.Context
	beginStop, dropWork context.CancelFunc

	mu       sync.Mutex
	started  bool
	finished chan struct{}
}

// NewRegistry returns the registry of a new runtime.
func NewRegistry(config Config) *Registry {
	config.Store = deadlineStore{config.Store}
	r := &Runtime{Config: config, Feed: feed.New(config.Store), deploying: make(chan struct{}, 1)}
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

// Stop lets running items finish until ctx ends, then cancels them and names
// those that do not return.
func (r *Runtime) Stop(ctx context.Context) error {
	r.mu.Lock()
	r.beginStop()
	started := r.started
	r.mu.Unlock()
	defer r.drainListeners(ctx)
	defer r.dropWork()
	if !started {
		for _, w := range r.workers {
			w.Resign()
		}
		return nil
	}
	select {
	case <-r.finished:
		return nil
	case <-ctx.Done():
	}
	r.dropWork()
	select {
	case <-r.finished:
		return nil
	case <-time.After(unwindGrace):
		return r.stragglers(ctx.Err())
	}
}

func (r *Runtime) stragglers(cause error) error {
	var running []error
	for _, w := range r.workers {
		if activity := w.activity.Load(); activity != nil && *activity != "" {
			running = append(running, fmt.Errorf("%s %q is still running item %q: %w", w.Kind, w.Name, *activity, cause))
		} else if activity != nil {
			running = append(running, fmt.Errorf("%s %q is still running: %w", w.Kind, w.Name, cause))
		}
	}
	return errors.Join(running...)
}
