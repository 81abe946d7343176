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
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/apptest"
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
		app := apptest.Start(t, apptest.NewStore(t), p.config, apptest.Work(func(ctx context.Context, w *automation.Writer, item apptest.Item) error {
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

func TestFileSizesAreThoseOnDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, path := newProbe(t), filepath.Join(t.TempDir(), "log.db")
		backend, err := sqlite.Open(t.Context(), path)
		apptest.Must(t, err)
		t.Cleanup(func() { backend.Close() })
		apptest.Start(t, backend, p.config).Raise(apptest.Noise{})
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
