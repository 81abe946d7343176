package main

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/bench/peer"
)

// bulkBatchSize is what a user would set for many quick, independent items.
const bulkBatchSize = 2_000

// drain times both sides from their start, on a full list, until every outcome is
// on disk. Duly's time includes folding the list.
func (l *lab) drain(ctx context.Context) (pair, error) {
	river, err := l.tuneRiver(ctx, peer.RiverTunings(), l.drainRiver, perSecond)
	if err != nil {
		return pair{}, err
	}
	return l.interleave(l.rounds, l.drainDuly(ctx, l.items, finishJobAsync, automation.Pacing{BatchSize: bulkBatchSize}), river)
}

func (l *lab) drainSync(ctx context.Context) (pair, error) {
	return l.interleave(l.slowRounds, l.drainDuly(ctx, l.slowItems, finishJob, automation.Pacing{}), l.insertRows)
}

func (l *lab) drainDuly(ctx context.Context, items int, handle jobHandler, pacing automation.Pacing) trial {
	return func(watch stopwatch) (float64, error) {
		jobs := newJobs("Drain", handle)
		jobs.Pacing = pacing
		return l.catchUp(ctx, watch, dulyFixture(ctx, "jobs", items, readyJob), jobs, typeJobDone, items)
	}
}

// catchUp times a processor that must answer each stored event with one of its own.
func (l *lab) catchUp(
	ctx context.Context, watch stopwatch, f fixture, processor duly.Component, answer string, events int,
) (perSecond float64, err error) {
	err = l.withCopy(ctx, f, func(s *store) error {
		err := s.withApp(ctx, []duly.Component{processor}, func(app *duly.App) error {
			took, err := watch(func() error {
				if err := app.Start(ctx); err != nil {
					return err
				}
				return s.await(ctx, 2*events)
			})
			perSecond = rate(events, took)
			return err
		})
		if err != nil {
			return err
		}
		return s.verifyTail(ctx, events, answer, events)
	})
	return perSecond, err
}

func (l *lab) drainRiver(ctx context.Context, tuning peer.RiverTuning, watch stopwatch) (float64, error) {
	return l.workRiver(ctx, tuning, watch, 0)
}

// workRiver times River on a full queue of jobs that each take so long.
func (l *lab) workRiver(ctx context.Context, tuning peer.RiverTuning, watch stopwatch, each time.Duration) (float64, error) {
	var worked atomic.Int64
	all := make(chan struct{})
	river, err := l.openRiver(ctx, tuning, func() {
		time.Sleep(each)
		count := worked.Add(1)
		if count == int64(l.items) {
			close(all)
		}
	})
	if err != nil {
		return 0, err
	}
	defer river.Close()
	ids := make([]string, l.items)
	for i := range ids {
		ids[i] = newID()
	}
	if err := river.Fill(ctx, ids); err != nil {
		return 0, err
	}
	took, err := watch(func() error {
		if err := river.Start(); err != nil {
			return err
		}
		_, err := receive(ctx, "the last job", all)
		return cmp.Or(err, river.Stop())
	})
	return rate(l.items, took), cmp.Or(err, verify("completed jobs", l.items, river.Completed))
}

func (l *lab) insertRows(watch stopwatch) (float64, error) {
	dir, err := l.folder()
	if err != nil {
		return 0, err
	}
	rows, err := peer.OpenRows(dir)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	data, err := json.Marshal(jobDone{newID()})
	if err != nil {
		return 0, err
	}
	took, err := watch(func() (err error) {
		for i := 0; i < l.slowItems && err == nil; i++ {
			err = rows.Insert(data)
		}
		return err
	})
	return rate(l.slowItems, took), cmp.Or(err, verify("rows", l.slowItems, rows.Count))
}

// backlogGrowth starts a new app for every trial, so that the deferred items weigh
// on the heap of their own side alone.
func (l *lab) backlogGrowth(ctx context.Context) (pair, error) {
	behind := func(deferred int) trial {
		return func(watch stopwatch) (perSecond float64, err error) {
			err = l.withCopy(ctx, dulyFixture(ctx, "deferred", deferred, deferredJob), func(s *store) error {
				if err := s.fill(ctx, 0, l.items, readyJob); err != nil {
					return err
				}
				perSecond, err = l.drainOnceFolded(ctx, watch, s, deferred+l.items)
				if err != nil {
					return err
				}
				return s.verifyTail(ctx, deferred+l.items, typeJobDone, l.items)
			})
			return perSecond, cmp.Or(err, l.sweep())
		}
	}
	return l.interleave(l.slowRounds, behind(l.history), behind(0))
}

// drainOnceFolded holds the first item until the clock runs, which leaves the
// replay of the list out of the time.
func (l *lab) drainOnceFolded(ctx context.Context, watch stopwatch, s *store, stored int) (perSecond float64, err error) {
	arrived, gate := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(arrived); <-gate })
	release := sync.OnceFunc(func() { close(gate) })
	jobs := newJobs("Drain", func(ctx context.Context, w *automation.Writer, item job) error {
		hold()
		return finishJobAsync(ctx, w, item)
	})
	jobs.Pacing.BatchSize = bulkBatchSize
	err = s.withRunningApp(ctx, []duly.Component{jobs}, func(*duly.App) error {
		defer release()
		if _, err := receive(ctx, "the first item", arrived); err != nil {
			return err
		}
		took, err := watch(func() error {
			release()
			return s.await(ctx, stored+l.items)
		})
		perSecond = rate(l.items, took)
		return err
	})
	return perSecond, err
}
