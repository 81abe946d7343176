package automation_test

import (
	"context"
	"flag"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/apptest"
)

var memoryLanes = flag.Int("lanes", 1_000_000, "the items in BenchmarkMemory")

// memoryWith returns the live heap and stacks while every worker that has an item
// is in its call, and the loop has read as far as it will.
func memoryWith(t testing.TB, store duly.Backend, workers, inFlight int, lane func(Item) string) float64 {
	t.Helper()
	var begun sync.WaitGroup
	begun.Add(inFlight)
	work := Work(func(ctx context.Context, _ *automation.Writer, _ Item) error {
		begun.Done()
		<-ctx.Done()
		return ctx.Err()
	})
	work.Workers, work.Lane = workers, lane
	app, err := duly.Build(store, duly.Config{Name: "test", Features: []duly.Feature{func(b *duly.Builder) { b.Add(work) }}})
	Must(t, err)
	Must(t, app.Start(t.Context()))
	begun.Wait()
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&memory)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_ = app.Stop(ended) // cancels the calls
	Must(t, app.Stop(t.Context()))
	return float64(memory.HeapAlloc + memory.StackInuse)
}

// memoryCosts returns the bytes that each of the things in its result takes.
func memoryCosts(t testing.TB, items, workers int) map[string]float64 {
	t.Helper()
	store := NewStore(t)
	own := func(item Item) string { return item.ID }
	Put(t, store, Added{Job: "first"})
	base := memoryWith(t, store, 1, 1, own)
	idle := memoryWith(t, store, workers, 1, own)

	jobs := Many("job-", items)
	for len(jobs) > 0 {
		count := min(len(jobs), dcb.MaxAppendEvents)
		request := dcb.AppendRequest{}
		for _, job := range jobs[:count] {
			record, err := dcb.Encode(job, dcb.Correlation.Tag(strings.Repeat("c", 26)))
			Must(t, err)
			request.Events = append(request.Events, record)
		}
		_, err := store.Append(t.Context(), request)
		Must(t, err)
		jobs = jobs[count:]
	}
	jobs = nil
	Put(t, store, Added{Job: "last"})
	queued := memoryWith(t, store, 1, 1, own)
	return map[string]float64{
		"idle-worker": (idle - base) / float64(workers),
		"item":        (queued - base) / float64(items),
		"held-item":   (memoryWith(t, store, 3, 3, byLetter) - base) / float64(items),
		"call":        (memoryWith(t, store, workers, workers, own) - queued) / float64(workers),
	}
}

func checkMemory(t testing.TB, costs map[string]float64) {
	t.Helper()
	const value = 8
	for what, limit := range map[string]float64{"idle-worker": 64, "item": 400 + value, "held-item": 400 + value, "call": 16 << 10} {
		if costs[what] > limit {
			t.Errorf("each %s takes %.0f bytes, want at most %.0f", what, costs[what], limit)
		}
	}
}

func BenchmarkMemory(b *testing.B) {
	for b.Loop() {
		costs := memoryCosts(b, *memoryLanes, 10_000)
		for what, bytes := range costs {
			b.ReportMetric(bytes, "B/"+what)
		}
		checkMemory(b, costs)
	}
}
