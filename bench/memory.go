package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
)

const (
	itemLimit = 300
	walLimit  = 64 * mebibyte
	// heapSlack allows for a long replay's many more collections catching a higher
	// peak. At the full size, keeping ten bytes of each event would exceed it.
	heapSlack = 8 * mebibyte
)

func (l *lab) memory(ctx context.Context) (table, error) {
	short, err := l.replayHeap(ctx, l.history/10)
	if err != nil {
		return nil, err
	}
	long, err := l.replayHeap(ctx, l.history)
	if err != nil {
		return nil, err
	}
	ready, err := l.itemBytes(ctx, readyJob)
	if err != nil {
		return nil, err
	}
	deferred, err := l.itemBytes(ctx, deferredJob)
	if err != nil {
		return nil, err
	}
	wal, err := l.largestWAL(ctx)
	item := func(name string, bytes float64) []string {
		return []string{name, number(bytes) + " B", fmt.Sprintf("≤ %d B", itemLimit), verdict(bytes <= itemLimit)}
	}
	return table{
		{"memory", "measured", "limit", "verdict"},
		{
			"a replay's peak heap", mebibytes(long),
			fmt.Sprintf("≤ %s on a tenth + %s", mebibytes(short), mebibytes(heapSlack)),
			verdict(long <= short+heapSlack),
		},
		item("a ready item, with its ULID", ready),
		item("a deferred item, with its ULID", deferred),
		{"the largest WAL", mebibytes(wal), "< " + mebibytes(walLimit), verdict(wal < walLimit)},
	}, err
}

// liveHeap is what the last collection found in use. SQLite's page caches are not
// on Go's heap.
func liveHeap() float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

func settledHeap() float64 {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go in two steps
	return liveHeap()
}

// peak returns the highest reading of a gauge while work runs.
func peak(gauge func() float64, work func() error) (highest float64, err error) {
	done := make(chan error)
	go func() { done <- work() }()
	for tick := time.Tick(time.Millisecond); ; {
		select {
		case <-tick:
			highest = max(highest, gauge())
		case err := <-done:
			return max(highest, gauge()), err
		}
	}
}

func (l *lab) replayHeap(ctx context.Context, events int) (heap float64, err error) {
	_, err = l.replayDuly(ctx, func(work func() error) (time.Duration, error) {
		before := settledHeap()
		highest, err := peak(liveHeap, work)
		heap = highest - before
		return 0, err
	}, events)
	return heap, err
}

// itemBytes weighs a list at two lengths, which cancels what an app holds anyway.
func (l *lab) itemBytes(ctx context.Context, event func(int) dcb.Payload) (float64, error) {
	step := 2 * l.items
	var heaps [2]float64
	list := automation.NewTodoList("Jobs", jobsFold)
	err := l.withEmptyStore(ctx, func(s *store) error {
		return s.withRunningApp(ctx, []duly.Component{list}, func(*duly.App) error {
			for i := range heaps {
				err := cmp.Or(
					s.fill(ctx, 0, step, event),
					verify("items", (i+1)*step, func() (int, error) { return backlog(ctx, s, list) }),
				)
				if err != nil {
					return err
				}
				heaps[i] = settledHeap()
			}
			return nil
		})
	})
	return (heaps[1] - heaps[0]) / float64(step), err
}

// largestWAL runs commands and bulk appends on random accounts, while readers
// overlap so that there is hardly a moment without one.
func (l *lab) largestWAL(ctx context.Context) (largest float64, err error) {
	err = l.withCopy(ctx, dulyHistory(ctx, l.history), func(s *store) error {
		return s.withRunningApp(ctx, nil, func(app *duly.App) error {
			var group errgroup.Group
			keep := func(callers int, call func() error) {
				group.Go(func() error {
					_, err := hammer(ctx, elapsed, callers, 4*l.burst, call)
					return err
				})
			}
			keep(crowd, func() error { return execute(ctx, app, randomDeposit(l.history)) })
			keep(1, func() error {
				return s.fill(ctx, 0, blockEvents, func(int) dcb.Payload {
					return deposited{moved(randomDeposit(l.history).account, 1, 0)}
				})
			})
			keep(4, func() error {
				_, err := s.Read(ctx, dcb.ReadRequest{Query: dcb.All()})
				return err
			})
			largest, err = peak(func() float64 { return s.bytes("-wal") }, group.Wait)
			return err
		})
	})
	if err == nil && largest == 0 {
		err = fmt.Errorf("found no WAL beside %s", storeFile)
	}
	return largest, err
}
