// Package formats checks that what each format version stored still opens, and
// that an app carries on from it. The files in testdata never change.
package formats

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/eventfile"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

// patience only turns a hang into a failure.
const patience = time.Minute

var requestFingerprint = idempotency.NewFingerprint([]byte("request"))

func TestEveryStoredFormatOpens(t *testing.T) {
	if *recordFlag != "" {
		record(t, filepath.Join("testdata", *recordFlag))
	}
	versions, err := os.ReadDir("testdata")
	Must(t, err)
	for _, version := range versions {
		t.Run(version.Name()+"/file", func(t *testing.T) {
			f := copyOf(t, version.Name(), "file")
			_, err := sqlite.File(f.store()).Verify(t.Context(), nil)
			Must(t, err)
			f.carryOn(t, openFile(t, f.store()))
		})
		t.Run(version.Name()+"/node", func(t *testing.T) {
			f := copyOf(t, version.Name(), "node")
			f.carryOn(t, f.openNode(t))
		})
		t.Run(version.Name()+"/export", func(t *testing.T) {
			f, path := copyOf(t, version.Name(), "file"), filepath.Join(t.TempDir(), "imported.db")
			_, err := sqlite.File(path).Import(t.Context(), eventfile.Read(bytes.NewReader(content(t, f.export()))), nil)
			Must(t, err)
			f.checkHistory(t, openFile(t, path))
		})
	}
}

func copyOf(t *testing.T, version, name string) fixture {
	dir := t.TempDir()
	Must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", version, name))))
	return fixture(dir)
}

func content(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	Must(t, err)
	return content
}

func (f fixture) checkHistory(t *testing.T, store backend) {
	var want []dcb.Record
	for line := range bytes.Lines(content(t, f.export())) {
		var record dcb.Record
		Must(t, json.Unmarshal(line, &record))
		want = append(want, record)
	}
	_, err := store.Head(t.Context())
	Must(t, err)
	if diff := cmp.Diff(want, read(t, store, dcb.All()), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("the events differ from the export:\n%s", diff)
	}
	Equal(t, "the events found by tag", len(read(t, store, dcb.Query{{Tags: []dcb.Tag{order.Tag(first)}}})), 1)
	checkSystemTypes(t, store)
	checkInstructions(t, store)

	key := idempotency.NewKey("place", first).String()
	repeat, err := store.Lookup(t.Context(), key, requestFingerprint)
	Must(t, err)
	Equal(t, "that the key is known", repeat.Duplicate, true)
	_, err = store.Lookup(t.Context(), key, idempotency.NewFingerprint([]byte("another")))
	Equal(t, "that its fingerprint is kept", errors.Is(err, idempotency.ErrKeyReused), true)
}

// carryOn plays the rest of the scene a day later: what is owed happens once,
// under the keys it had, and nothing that was done happens again.
func (f fixture) carryOn(t *testing.T, store backend) {
	f.checkHistory(t, store)
	ctx, closedBefore := t.Context(), len(Payloads[dayClosed](t, store))
	s := f.newScene(t, store, noon.AddDate(0, 0, 1))
	s.checkRefunds(t)
	Equal(t, "when the late payment is due", rowOf(t, s.payments, late).DueAt, noon.Add(time.Hour))
	Equal(t, "when the first was made", rowOf(t, s.payments, first).CompletedAt, noon)

	Must(t, s.Start(ctx))
	await(t, store, 2, "Refunded")
	await(t, store, 3, "Shipped", "Paid")
	await(t, store, closedBefore+1, "DayClosed")
	Equal(t, "the stopped policy", s.Status("Invoice").State, ops.StateStopped)
	Must(t, s.Instruct(ctx, ops.Instruction{Action: ops.Restart, Processor: "Invoice", By: "operator"}))
	await(t, store, 3, "Invoiced")
	raise(t, s.App, Added{Job: early})
	await(t, store, 6, "duly.ItemCompleted") // three payments, two refunds and a chore
	s.checkChores(t)
	s.sales.holds(t, first+" on Monday", late+" on Monday", last+" on Monday")
	s.report.holds(t, first+" on Tuesday", last+" on Tuesday")

	state, err := s.orders.Latest(ctx)
	Must(t, err)
	Equal(t, "the number of orders", state.Len(), 3)
	Equal(t, "the orders folded in spite of snapshots", s.folded.Load(), 0)
	row := rowOf(t, s.payments, late)
	Equal(t, "the late payment", row.String()+", after "+row.LastError, "completed, attempt 2 of 10, after no answer")
	Must(t, s.Stop(ctx))

	Same(t, "invoices", Payloads[invoiced](t, store), invoiced{first}, invoiced{late}, invoiced{last})
	Same(t, "shipments", Payloads[shipped](t, store), shipped{first}, shipped{last}, shipped{late})
	Same(t, "payments", Payloads[paid](t, store), paid{first}, paid{last}, paid{late})
	refunds := slices.SortedFunc(slices.Values(Payloads[refunded](t, store)), func(a, b refunded) int {
		return strings.Compare(a.Order, b.Order)
	})
	Same(t, "refunds", refunds, refunded{contended, "2026-01-05"}, refunded{retried, "2026-01-05"})
	Same(t, "closed days", Payloads[dayClosed](t, store)[closedBefore:], dayClosed{"2026-01-06"})
	Same(t, "keys", slices.Sorted(slices.Values(s.keys.All())), slices.Sorted(strings.FieldsSeq(string(content(t, f.keys()))))...)
	checkFieldNames(t, store, "Pay", "duly.ItemAttempted", "duly.ItemCompleted")
	checkFieldNames(t, store, "CloseDay", "duly.ScheduleAdvanced")
}
