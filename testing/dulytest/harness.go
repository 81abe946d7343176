package dulytest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
)

const harnessName = "dulytest"

// Epoch returns the time at which the clock of every test starts: midnight UTC
// on Monday, 1 January 2024.
func Epoch() time.Time { return time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC) }

// A harness is the core of every kind of test: an app that is never started, whose
// workers are stepped by hand. It knows workers only through package processor.
type harness struct {
	// These last as long as the test, through every restart.
	t testing.TB
	// config is what each process is built from.
	config duly.Config
	// store and keys have locks of their own, since handlers reach them too.
	store *store
	keys  keyLedger
	// crash is nil outside a crash check.
	crash *crashRun

	// Only the test's goroutine changes the rest.

	// now is the time on the app's clock.
	now time.Time
	// process is nil until a step needs the app.
	*process
	// last is what the last When did.
	last whenResult
	// unasserted is a command's error that no Then has looked at yet.
	unasserted error
	// flows counts the correlation ids that were given out.
	flows int

	// ignored holds the fields that comparisons of events leave out.
	ignored ignoredFields
	// itemsMayStay allows an item to be still due after it was handled.
	itemsMayStay bool
	// callOrder seeds the order of concurrent calls.
	callOrder uint64
}

// A process is all that a restart forgets.
type process struct {
	app     *duly.App
	runtime *processor.Runtime
	backend *backend
	// waits has one entry for each worker, in the same order.
	waits []*workerWait
}

func newHarness(t testing.TB, config duly.Config) *harness {
	t.Helper()
	r := &harness{t: t, now: Epoch(), ignored: ignoredFields{}}
	config.Name = cmp.Or(config.Name, harnessName)
	config.Instance = cmp.Or(config.Instance, harnessName)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.Clock = func() time.Time { return r.now }
	config.Tracer = r.tracer(config.Tracer)
	r.config = config

	var err error
	r.store, err = openStore(filepath.Join(t.TempDir(), "test.db"), t.Name(), config.Clock)
	r.must(err)
	t.Cleanup(func() {
		t.Helper()
		r.close()
		if r.unasserted != nil && !t.Failed() {
			t.Error(unexpected(r.unasserted))
		}
	})
	if run, ok := t.(*crashRun); ok {
		r.crash, run.harnesses = run, append(run.harnesses, r)
	}
	return r
}

// newHarnessOf is for a test of some components alone, and declares the streams
// that they read.
func newHarnessOf(t testing.TB, components ...duly.Component) *harness {
	t.Helper()
	r := newHarness(t, duly.Config{Features: []duly.Feature{func(b *duly.Builder) { b.Add(components...) }}})
	probe := processor.NewRegistry(processor.Config{Store: r.newBackend(), Now: r.config.Clock, Logger: r.config.Logger})
	for _, component := range components {
		probe.Add(component)
	}
	for _, worker := range probe.Workers() {
		for _, item := range worker.Query {
			r.declare(item.Stream)
		}
	}
	r.must(probe.Stop(context.Background()))
	return r
}

// declare lets commands write to a stream.
func (r *harness) declare(stream string) {
	if stream == "" || stream == dcb.SystemStream || stream == dcb.DomainStream {
		return
	}
	r.config.Streams = append(r.config.Streams, stream)
	if r.process != nil {
		r.runtime.Executor.Streams = append(r.runtime.Executor.Streams, stream)
	}
}

func (r *harness) newBackend() *backend {
	b := &backend{store: r.store, keys: &r.keys, crash: r.crash}
	b.life, b.kill = context.WithCancel(context.Background())
	return b
}

// boot builds and deploys the app, unless it is up.
func (r *harness) boot() error {
	for r.process == nil {
		backend := r.newBackend()
		app, err := duly.Build(backend, r.config)
		if err != nil {
			return err
		}
		r.process = &process{app: app, runtime: processor.RuntimeOf(app), backend: backend}
		r.runtime.Observe, r.runtime.Seed = r.observe, r.callOrder
		for _, worker := range r.runtime.Workers() {
			r.waits = append(r.waits, &workerWait{worker: worker, woken: true})
		}
		err = r.runtime.Deploy(backend.life)
		if r.died() {
			r.shutDown()
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *harness) died() bool { return r.backend.life.Err() != nil }

func (r *harness) restart() error {
	r.shutDown()
	return r.boot()
}

func (r *harness) shutDown() {
	if r.process != nil {
		_ = r.app.Stop(context.Background()) // only a started app can fail to stop
		r.backend.kill()
		r.process = nil
	}
}

func (r *harness) close() {
	r.shutDown()
	if err := r.store.close(); err != nil {
		r.t.Errorf("close the test's store: %v", err)
	}
}

// newFlow returns a correlation id that is the same in every run.
func (r *harness) newFlow() string {
	r.flows++
	return fmt.Sprintf("flow-%d", r.flows)
}

// must ends the test if a step could not be taken.
func (r *harness) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(r.crash.failurePrefix() + err.Error() + r.last.notes())
	}
}

// expect ends the test if an assertion does not hold. It is about the
// undisturbed run, so it holds trivially in one that crashes.
func (r *harness) expect(holds bool, format string, args ...any) {
	r.t.Helper()
	if !holds && !r.crash.injectsCrash() {
		r.must(fmt.Errorf(format, args...))
	}
}
