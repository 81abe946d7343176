package automation_test

import (
	"context"
	"crypto/rand"
	"flag"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
)

var memoryLanes = flag.Int("lanes", 1_000_000, "the items in BenchmarkMemory")

// A workKind makes a processor of jobs whose values take 8 bytes.
type workKind func(workers int, lane func(job string) string, call func(context.Context) error) duly.Component

func automationOf(workers int, lane func(string) string, call func(context.Context) error) duly.Component {
	work := Work(func(ctx context.Context, _ *automation.Writer, _ Item) error { return call(ctx) })
	work.Workers, work.Lane = workers, func(item Item) string { return lane(item.ID) }
	return work
}

func translationOf(workers int, lane func(string) string, call func(context.Context) error) duly.Component {
	// A new name, since calls that are cut short three times fail.
	return managed.New(rand.Text(), managed.Translation[int, bool]{
		System: "Gateway", Backfill: true, OnExhausted: managed.Silent[int], HandleTimeout: time.Hour,
		Collect:   dcb.NewFold(dcb.On(func(c *managed.Collector[int], e dcb.Event[Added]) { c.Add(e.Data.Job, 0) })),
		Translate: func(ctx context.Context, _ managed.Item[int]) (bool, error) { return false, call(ctx) },
		Workers:   workers, Lane: func(item managed.Item[int]) string { return lane(item.ID) },
	})
}

// memoryWith returns the live heap and stacks while every worker that has an item
// is in its call, and the loop has read as far as it will.
func memoryWith(t testing.TB, store duly.Backend, kind workKind, workers, inFlight int, lane func(string) string) float64 {
	t.Helper()
	var begun sync.WaitGroup
	begun.Add(inFlight)
	work := kind(workers, lane, func(ctx context.Context) error {
		begun.Done()
		<-ctx.Done()
		return ctx.Err()
	})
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
func memoryCosts(t testing.TB, kind workKind, items, workers int) map[string]float64 {
	t.Helper()
	store := NewStore(t)
	own, shared := func(job string) string { return job }, func(job string) string { return job[:1] }
	Put(t, store, Added{Job: "first"})
	base := memoryWith(t, store, kind, 1, 1, own)
	idle := memoryWith(t, store, kind, workers, 1, own)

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
	Put(t, store, Added{Job: "last"})
	queued := memoryWith(t, store, kind, 1, 1, own)
	return map[string]float64{
		"idle-worker": (idle - base) / float64(workers),
		"item":        (queued - base) / float64(items),
		"held-item":   (memoryWith(t, store, kind, 3, 3, shared) - base) / float64(items),
		"call":        (memoryWith(t, store, kind, workers, workers, own) - queued) / float64(workers),
	}
}

func BenchmarkMemory(b *testing.B) {
	const value = 8
	limits := map[string]float64{"idle-worker": 64, "item": 400 + value, "held-item": 400 + value, "call": 16 << 10}
	for name, kind := range map[string]workKind{"automation": automationOf, "translation": translationOf} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for what, bytes := range memoryCosts(b, kind, *memoryLanes, 10_000) {
					if bytes > limits[what] {
						b.Errorf("each %s takes %.0f bytes, want at most %.0f", what, bytes, limits[what])
					}
					b.Logf("%s: %.0f bytes", what, bytes) // a benchmark that fails reports no metric
				}
			}
		})
	}
}
