package dulyotel_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/ops/dulyotel"
)

func TestAppendsAndConflictsAreCounted(t *testing.T) {
	p, store := newProbe(t), apptest.NewStore(t)
	app := apptest.Build(t, store, p.config)
	p.expect(0, "duly.append.conflicts")
	for range 2 {
		p.request(app, dcb.WithKey(idempotency.NewKey("once")))
	}
	_, err := app.Execute(t.Context(), dcb.CommandFunc(func(ctx context.Context, d *dcb.Decision) error {
		_, found, err := dcb.Last[apptest.Noise](ctx, d)
		if !found {
			apptest.Put(t, store, apptest.Noise{})
		}
		d.Raise(apptest.Done("a"))
		d.Raise(apptest.Done("b"))
		return err
	}))
	apptest.Must(t, err)
	p.expect(3, "duly.append.events", "test")
	p.expect(1, "duly.append.conflicts")
	p.expect(2, "duly.append.duration", "ok")
	p.expect(1, "duly.append.duration", "conflict")
	p.expect(2, "duly.command.duration", "Raise", "ok")
}

func TestAFailingAutomationShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t)
		store := apptest.NewStore(t)
		app := apptest.Start(t, store, p.config, apptest.Work(func(ctx context.Context, w *automation.Writer, item apptest.Item) error {
			if item.ID == "bad" {
				return errors.New("no route")
			}
			return apptest.Finish(ctx, w, item)
		}))
		p.expect(0, "duly.processor.failures", "Work")
		p.expect(0, "duly.processor.backlog.age", "Work")
		app.Raise(apptest.Added{Job: "a"})
		app.Raise(apptest.Added{Job: "bad"}, apptest.Added{Job: "b"})
		apptest.Pass(15 * time.Second)
		p.expect(1, "duly.processor.handled", "Work", "automation")
		p.expect(2, "duly.processor.failures", "Work")
		p.expect(2, "duly.processor.failed_batches", "Work")
		p.expect(2, "duly.processor.consecutive_failures", "Work")
		p.expect(2, "duly.processor.work.duration", "Work", "failed")
		p.expect(2, "duly.processor.backlog", "Work")
		p.expect(15, "duly.processor.backlog.age", "Work")
		p.expect(1, "duly.processor.state", "Work", "failing")
		p.expect(0, "duly.processor.state", "Work", "running")
	})
}

func TestCallsInFlightAndOverdueShow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, release := newProbe(t), make(chan struct{})
		work := apptest.Work(func(ctx context.Context, w *automation.Writer, item apptest.Item) error {
			<-release
			return apptest.Finish(ctx, w, item)
		})
		work.Workers, work.HandleTimeout = 3, 10*time.Second
		app := apptest.Start(t, apptest.NewStore(t), p.config, work)
		p.expect(0, "duly.processor.calls.age", "Work")
		app.Raise(apptest.Added{Job: "a"})
		apptest.Pass(5 * time.Second)
		app.Raise(apptest.Added{Job: "b"})
		apptest.Pass(7 * time.Second)
		p.expect(2, "duly.processor.calls.in_flight", "Work")
		p.expect(1, "duly.processor.calls.overdue", "Work")
		p.expect(12, "duly.processor.calls.age", "Work")
		close(release)
		apptest.Pass(time.Minute)
		for _, name := range []string{"in_flight", "overdue", "age"} {
			p.expect(0, "duly.processor.calls."+name, "Work")
		}
	})
}

func TestTheReasonForAWaitShows(t *testing.T) {
	for reason, failure := range map[string]error{
		"rate": nil, "retry-after": automation.RetryAfter(time.Minute, errors.New("busy")), "backoff": errors.New("down"),
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newProbe(t)
			work := apptest.Work(func(ctx context.Context, w *automation.Writer, item apptest.Item) error {
				if failure != nil {
					return failure
				}
				return apptest.Finish(ctx, w, item)
			})
			work.Rate = automation.Rate{Calls: 1, Per: 3 * time.Second}
			app := apptest.Start(t, apptest.NewStore(t), p.config, work)
			p.expect(0, "duly.processor.waiting", "Work")
			app.Raise(apptest.Many("job", 5)...)
			apptest.Pass(4 * time.Second)
			p.expect(1, "duly.processor.waiting", "Work", reason)
			p.expect(1, "duly.processor.waiting", "Work")
		})
	}
}

func TestAbandonedItemsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t)
		app := apptest.Start(t, apptest.NewStore(t), p.config, managed.New("Call", managed.Translation[int, bool]{
			System: "Phone", MaxAttempts: 1, OnExhausted: managed.Silent[int],
			Collect:   dcb.NewFold(dcb.On(func(c *managed.Collector[int], e dcb.Event[apptest.Added]) { c.Add(e.Data.Job, 0) })),
			Translate: func(context.Context, managed.Item[int]) (bool, error) { return false, errors.New("down") },
		}))
		p.expect(0, "duly.processor.abandoned", "Call")
		app.Raise(apptest.Many("job", 3)...)
		apptest.Pass(time.Minute)
		p.expect(3, "duly.processor.abandoned", "Call")
	})
}

func TestAStoppedPolicyLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t)
		app := apptest.Start(t, apptest.NewStore(t), p.config, announce())
		app.Tell(ops.Instruction{Action: ops.Stop, Processor: "Announce"})
		app.Raise(apptest.Done("a"), apptest.Done("b"))
		apptest.Pass(time.Minute)
		p.expect(2, "duly.processor.lag", "Announce")
		p.expect(60, "duly.processor.backlog.age", "Announce")
		p.expect(1, "duly.processor.state", "stopped")
		p.expect(3, "duly.store.head")
	})
}

func TestLeadershipMovesAndAStoppedAppReportsNoGauges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, store := newProbe(t), newProbe(t), apptest.NewStore(t)
		holder := apptest.Start(t, store, first.config, announce())
		apptest.Start(t, store, second.config, announce())
		first.expect(1, "duly.processor.leader")
		second.expect(0, "duly.processor.leader")

		apptest.Must(t, holder.Stop(t.Context()))
		apptest.Pass(time.Second)
		second.expect(1, "duly.processor.leader")
		second.expect(1, "duly.processor.lease_acquisitions")
		_, found := first.measure("duly.processor.leader")
		apptest.Equal(t, "whether the stopped app still reports", found, false)
	})
}

type wrapper struct{ duly.Backend }

func (w wrapper) Unwrap() dcb.Store { return w.Backend }

func TestFileSizesAreThoseOnDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, path := newProbe(t), filepath.Join(t.TempDir(), "log.db")
		backend, err := sqlite.Open(t.Context(), path)
		apptest.Must(t, err)
		t.Cleanup(func() { backend.Close() })
		apptest.Start(t, wrapper{backend}, p.config).Raise(apptest.Noise{})
		for name, file := range map[string]string{"duly.store.file.size": path, "duly.store.wal.size": path + "-wal"} {
			info, err := os.Stat(file)
			apptest.Must(t, err)
			apptest.Equal(t, "whether "+file+" is empty", info.Size() == 0, false)
			p.expect(float64(info.Size()), name)
		}
	})
}

func TestInstrumentingTwiceIsAMistake(t *testing.T) {
	features := []duly.Feature{dulyotel.Feature(dulyotel.Config{}), dulyotel.Feature(dulyotel.Config{})}
	_, err := duly.Build(apptest.NewStore(t), duly.Config{Name: "test", Features: features})
	if err == nil || !strings.Contains(err.Error(), "keep one") {
		t.Errorf("error = %v", err)
	}
}
