package cluster

import (
	"context"
	"log/slog"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/readmodel"
)

// The test app: automation Work turns Requested into Done, policy Echo turns
// Done into Echoed, and a read model counts.
type (
	requested struct{ Job string }
	done      struct{ Job, By string }
	echoed    struct{ Job, By string }
)

func (requested) EventType() string { return "Requested" }
func (done) EventType() string      { return "Done" }
func (echoed) EventType() string    { return "Echoed" }

type (
	jobs   = automation.Queue[string, requested]
	job    = automation.Item[string, requested]
	counts struct{ Requested, Done, Echoed int }
)

type testApp struct {
	*duly.App
	fleet  *fleet
	counts *readmodel.Publishing[counts]
}

// A deployment changes the app on one node; its zero value changes nothing.
type deployment struct {
	backend duly.Backend
	// handle stands around the write that finishes a job.
	handle       func(ctx context.Context, finish func(context.Context) error) error
	reacted      func(job string)
	holdNoLeases bool
}

func (f *fleet) deploy(name string, d deployment) *testApp {
	f.Helper()
	if d.backend == nil {
		d.backend = f.node(name)
	}
	todo := automation.NewTodoList("Jobs", dcb.NewFold(
		dcb.On(func(q *jobs, e dcb.Event[requested]) { q.Add(e.Data.Job, e.Data) }),
		dcb.On(func(q *jobs, e dcb.Event[done]) { q.Remove(e.Data.Job) }),
	))
	work := automation.New("Work", todo, func(ctx context.Context, w *automation.Writer, item job) error {
		finish := func(ctx context.Context) error {
			// The key differs by node, so that only the fence can stop a second result.
			_, err := w.Raise(ctx, done{Job: item.ID, By: name}, item.Key("done-by-"+name))
			return err
		}
		if d.handle != nil {
			return d.handle(ctx, finish)
		}
		return finish(ctx)
	})
	echo := policy.New("Echo", policy.Config{Start: policy.FromTheBeginning, OnRejection: policy.Stall},
		policy.On(func(e dcb.Event[done]) dcb.Command {
			if d.reacted != nil {
				d.reacted(e.Data.Job)
			}
			return dcb.Raise(echoed{Job: e.Data.Job, By: name})
		}))
	app := &testApp{fleet: f, counts: readmodel.NewPublishing("Counts", dcb.NewFold(
		dcb.On(func(c *counts, _ dcb.Event[requested]) { c.Requested++ }),
		dcb.On(func(c *counts, _ dcb.Event[done]) { c.Done++ }),
		dcb.On(func(c *counts, _ dcb.Event[echoed]) { c.Echoed++ }),
	))}
	var err error
	app.App, err = duly.Build(d.backend, duly.Config{
		Name: "test", HoldNoLeases: d.holdNoLeases, Logger: slog.New(slog.DiscardHandler),
		Features: []duly.Feature{func(b *duly.Builder) { b.Add(work, echo, app.counts) }},
	})
	f.must(err)
	f.must(app.Start(f.ctx))
	f.Cleanup(app.abort)
	return app
}

func (f *fleet) deployAll() map[string]*testApp {
	f.Helper()
	apps := map[string]*testApp{}
	for _, name := range f.running() {
		apps[name] = f.deploy(name, deployment{})
	}
	return apps
}

// abort stops the app without waiting for its work.
func (a *testApp) abort() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_ = a.Stop(ctx)
}

func (a *testApp) request(job string) dcb.Result {
	a.fleet.Helper()
	result, err := a.Execute(a.fleet.ctx, dcb.Raise(requested{job}))
	a.fleet.must(err)
	return result
}

func (a *testApp) awaitCounts(reached func(counts) bool) {
	a.fleet.Helper()
	for state, position := a.counts.State(); !reached(state); state, position = a.counts.State() {
		_, err := a.counts.StateAt(a.fleet.ctx, position+1)
		a.fleet.must(err)
	}
}

func (a *testApp) awaitDone(count int) {
	a.fleet.Helper()
	a.awaitCounts(func(c counts) bool { return c.Done >= count })
}

func (a *testApp) awaitEchoed(count int) {
	a.fleet.Helper()
	a.awaitCounts(func(c counts) bool { return c.Echoed >= count })
}

// holder is the instance that has the lease, according to one node.
func (f *fleet) holder(asked, lease string) string {
	f.Helper()
	for _, l := range f.status(asked).Leases {
		if l.Name == lease {
			return l.Instance
		}
	}
	return ""
}

func countTypes(log []dcb.Record) map[string]int {
	types := map[string]int{}
	for _, record := range log {
		if record.Stream == dcb.DomainStream {
			types[record.Type]++
		}
	}
	return types
}
