package formats

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventfile"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/leader/cluster"
)

var recordFlag = flag.String("record", "", "add this build's files to testdata, in a new `folder`")

// record leaves a file and a node in dir, each with the scene half played.
func record(t *testing.T, dir string) {
	file, node := fixture(filepath.Join(dir, "file")), fixture(filepath.Join(dir, "node"))
	for _, folder := range []string{dir, string(file), string(node)} {
		Must(t, os.Mkdir(folder, 0o755))
	}
	file.play(t, openFile(t, file.store()))
	Must(t, os.RemoveAll(file.store()+"-leases"))

	// An import leaves a raft snapshot. The events file is then put back to that
	// point, so that opening the folder has to apply every entry again.
	seed := filepath.Join(t.TempDir(), "seed.db")
	store := openFile(t, seed)
	Put(t, store, dayClosed{"long ago"})
	Must(t, store.Close())
	Must(t, cluster.Import(t.Context(), node.config(t), seed))
	events := filepath.Join(node.folder(), "events.db")
	imported, err := os.ReadFile(events)
	Must(t, err)
	node.play(t, node.openNode(t))
	Must(t, os.WriteFile(events, imported, 0o600))
}

func (f fixture) play(t *testing.T, store backend) {
	ctx := t.Context()
	playEarlierBuild(t, store)
	s := f.newScene(t, store, noon)
	Must(t, s.Start(ctx))
	await(t, store, 1, "duly.ScheduleAdvanced")
	for _, id := range []place{first, late, last} {
		if id == last {
			await(t, store, 2, "Invoiced")
			s.instruct(t, stopInvoice)
		}
		_, err := s.Execute(ctx, id, id.under("request")...)
		Must(t, err)
	}
	raise(t, s.App, Deferred{Job: seen}, Done(early))
	await(t, store, 2, "Shipped", "Paid", "duly.ItemAbandoned")
	await(t, store, 1, systemTypes...)
	s.playTables(t, store)
	s.instruct(t, restartChores, sweepChores, handOverChores)

	head, err := store.Head(ctx)
	Must(t, err)
	_, err = s.orders.StateAt(ctx, head)
	Must(t, err)
	due, err := s.toShip.Due(ctx, automation.DueRequest{Position: head, Now: noon.Add(time.Hour), Limit: 1})
	Must(t, err)
	for item := range due.Items {
		s.keys.Add(item.Key("shipped").String())
	}
	Must(t, s.Stop(ctx))
	s.instruct(t, rebuildReport, retryRefund) // left for the next day to obey
	keys := slices.DeleteFunc(s.keys.All(), func(key string) bool { return !strings.Contains(key, late) })
	Must(t, os.WriteFile(f.keys(), []byte(strings.Join(keys, "\n")+"\n"), 0o600))
	f.writeExport(t, store)
	Must(t, store.Close())
}

// playEarlierBuild has no list of refunds yet, and collects fewer chores.
func playEarlierBuild(t *testing.T, store backend) {
	app := Build(t, store, configAt(noon), choreList(onAdded))
	Must(t, app.Start(t.Context()))
	raise(t, app, Deferred{Job: unseen}, returned{parked}, returned{retried}, returned{contended})
	Must(t, app.Stop(t.Context()))
}

func (s *scene) playTables(t *testing.T, store backend) {
	_, err := s.report.latest(t)
	Equal(t, "that the report stalls", err != nil, true)
	s.instruct(t, skipLateOrder(t, store), rebuildSales)
	s.report.holds(t, first+" on Monday", last+" on Monday")
	s.sales.holds(t, first+" on Monday", late+" on Monday", last+" on Monday")
}

func (f fixture) writeExport(t *testing.T, store backend) {
	var export bytes.Buffer
	for _, record := range read(t, store, dcb.All()) {
		event := eventfile.Event{Record: record}
		if record.Type == "Ordered" {
			event.Fingerprint = requestFingerprint
		}
		Must(t, eventfile.Write(&export, event))
	}
	Must(t, os.WriteFile(f.export(), export.Bytes(), 0o600))
}
