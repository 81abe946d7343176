package managed

import (
	"context"
	"flag"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
)

const openItems = 100

var completedItems = flag.Int("completed", 1_000_000, "the completed items of the larger list in BenchmarkHeapByCompletedItems")

// storeCompleted appends what a translation leaves behind for the items from..to,
// less the outcomes in between, and without running one.
func storeCompleted(t testing.TB, store dcb.Store, from, to int) {
	t.Helper()
	encode := func(event dcb.Payload) dcb.Record {
		record, err := dcb.Encode(event)
		apptest.Must(t, err)
		return record
	}
	for from < to {
		head, err := store.Head(t.Context())
		apptest.Must(t, err)
		var request dcb.AppendRequest
		for now := time.Now(); from < to && len(request.Events) < dcb.MaxAppendEvents; from++ {
			id := "done" + strconv.Itoa(from)
			added := encode(apptest.Added{Job: id})
			added.ID, added.Time, added.Position = dcb.EventID(ulid.Make().String()), now, head+dcb.Position(len(request.Events))+1
			request.Events = append(request.Events, added, encode(outcome{
				kind: itemCompleted, List: "Jobs", Ref: id, Origin: originOf(added.Envelope),
				progress: progress{Revision: 2, Attempts: 1, CompletedAt: now},
			}))
		}
		_, err = store.Append(t.Context(), request)
		apptest.Must(t, err)
	}
}

// heapWith returns the live heap of the process while a new instance holds the
// list, and how long that instance took to fold it.
func heapWith(t testing.TB, store duly.Backend, completed int) (bytes float64, took time.Duration) {
	t.Helper()
	list := New("Jobs", Translation[string, string]{
		System: "Gateway", OnExhausted: Silent[string],
		Collect:   dcb.NewFold(dcb.On(func(c *Collector[string], e dcb.Event[apptest.Added]) { c.Add(e.Data.Job, e.Data.Job) })),
		Translate: func(context.Context, Item[string]) (string, error) { return "", nil },
	})
	app, err := duly.Build(store, duly.Config{Name: "test", Features: []duly.Feature{func(b *duly.Builder) { b.Add(list) }}})
	apptest.Must(t, err)
	began := time.Now()
	open, err := list.Rows(t.Context(), RowsRequest{Status: Pending, Limit: 2 * openItems})
	took = time.Since(began)
	apptest.Must(t, err)
	apptest.Equal(t, "the open rows", len(open.Rows), openItems)
	id := "done" + strconv.Itoa(completed-1)
	last, _, err := list.Row(t.Context(), id)
	apptest.Must(t, err)
	apptest.Equal(t, "the last completed row", string(last.Status)+" "+last.Value, "completed "+id)

	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&memory)
	apptest.Must(t, app.Stop(t.Context()))
	runtime.KeepAlive(list)
	return float64(memory.HeapAlloc), took
}

// heaps measures a list with a tenth of the completed items, and then with all.
func heaps(t testing.TB, completed int) (small, large float64, took time.Duration) {
	t.Helper()
	store := apptest.NewStore(t)
	apptest.Put(t, store, listStarted{List: "Jobs"})
	apptest.Put(t, store, apptest.Many("open", openItems)...)
	storeCompleted(t, store, 0, completed/10)
	small, _ = heapWith(t, store, completed/10)
	storeCompleted(t, store, completed/10, completed)
	large, took = heapWith(t, store, completed)
	return small, large, took
}

func TestCompletedItemsTakeNoMemory(t *testing.T) {
	const completed = 10_000
	// Less than an id and its place in a map would take.
	if small, large, _ := heaps(t, completed); large-small > 24*completed {
		t.Errorf("the heap grew from %.0f to %.0f bytes", small, large)
	}
}

func BenchmarkHeapByCompletedItems(b *testing.B) {
	for b.Loop() {
		small, large, took := heaps(b, *completedItems)
		b.ReportMetric(small/1024, "KiB-at-a-tenth")
		b.ReportMetric(large/1024, "KiB-at-all")
		b.ReportMetric(large/small, "ratio")
		b.ReportMetric(took.Seconds(), "s-to-fold-all")
		if large > 2*small {
			b.Errorf("the heap is %.0f bytes with %d completed items, over twice the %.0f with a tenth", large, *completedItems, small)
		}
	}
}
