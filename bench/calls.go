package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/bench/peer"
	"github.com/duly-go/duly/dcb"
)

const (
	// callTime is how long the other system takes to answer.
	callTime    = 50 * time.Millisecond
	manyWorkers = 1_000
	// heldLane starts the ids of the jobs that share a lane.
	heldLane = "held-"
)

func callAndFinish(ctx context.Context, w *automation.Writer, item job) error {
	time.Sleep(callTime)
	return finishJob(ctx, w, item)
}

// known is the trial of a reference that needs no measuring.
func known(figure float64) trial { return func(stopwatch) (float64, error) { return figure, nil } }

func (l *lab) calls(ctx context.Context) (pair, error) {
	return l.againstRiverCalls(ctx, l.callsDuly(ctx, manyWorkers))
}

func (l *lab) calls100(ctx context.Context) (pair, error) {
	const workers = 100
	return l.interleave(l.slowRounds, l.callsDuly(ctx, workers), known(rate(workers, callTime)))
}

func (l *lab) callsManaged(ctx context.Context) (pair, error) {
	return l.againstRiverCalls(ctx, func(watch stopwatch) (float64, error) { return l.translate(ctx, watch) })
}

func (l *lab) againstRiverCalls(ctx context.Context, duly trial) (pair, error) {
	tunings := peer.RiverTuningsFor(manyWorkers)
	river, err := l.tuneRiver(ctx, tunings, func(ctx context.Context, tuning peer.RiverTuning, watch stopwatch) (float64, error) {
		return l.workRiver(ctx, tuning, watch, callTime)
	}, perSecond)
	if err != nil {
		return pair{}, err
	}
	return l.interleave(l.slowRounds, duly, river)
}

func (l *lab) callsDuly(ctx context.Context, workers int) trial {
	return func(watch stopwatch) (float64, error) {
		jobs := newJobs("Call", callAndFinish)
		jobs.Workers = workers
		return l.catchUp(ctx, watch, dulyFixture(ctx, "jobs", l.items, readyJob), jobs, typeJobDone, l.items)
	}
}

// translate ends as River's trial does: with a stop after the last call, which
// returns once every outcome is on disk.
func (l *lab) translate(ctx context.Context, watch stopwatch) (perSecond float64, err error) {
	var calls atomic.Int64
	all := make(chan struct{})
	list := managed.New("Translate", managed.Translation[struct{}, bool]{
		System: "bench", Workers: manyWorkers, Backfill: true, OnExhausted: managed.Silent[struct{}],
		Collect: dcb.NewFold(on(func(c *managed.Collector[struct{}], e jobRequested) { c.Add(e.Job, struct{}{}) })),
		Translate: func(context.Context, managed.Item[struct{}]) (bool, error) {
			time.Sleep(callTime)
			count := calls.Add(1)
			if count == int64(l.items) {
				close(all)
			}
			return true, nil
		},
		OnAnswer: func(item managed.Item[struct{}], _ bool) dcb.Command { return dcb.Raise(jobDone{item.ID}) },
	})
	err = l.withCopy(ctx, dulyFixture(ctx, "jobs", l.items, readyJob), func(s *store) error {
		return s.withApp(ctx, []duly.Component{list}, func(app *duly.App) error {
			took, err := watch(func() error {
				if err := app.Start(ctx); err != nil {
					return err
				}
				_, err := receive(ctx, "the last call", all)
				return cmp.Or(err, app.Stop(ctx))
			})
			perSecond = rate(l.items, took)
			return cmp.Or(err, same("calls", int(calls.Load()), l.items), s.verifyJobsDone(ctx, l.items))
		})
	})
	return perSecond, err
}

// verifyJobsDone checks that so many jobs are done, each once, whatever else was stored.
func (s *store) verifyJobsDone(ctx context.Context, want int) error {
	events, jobs := 0, map[dcb.Tag]bool{}
	for record, err := range dcb.ReadAll(ctx, s, dcb.ReadRequest{Query: dcb.Query{{Types: []string{typeJobDone}}}}) {
		if err != nil {
			return err
		}
		events, jobs[record.Tags[0]] = events+1, true
	}
	return cmp.Or(same(typeJobDone+" events", events, want), same("jobs done", len(jobs), want))
}

// lanes starts a new app for every trial, so that the held items weigh on the
// heap of their own side alone.
func (l *lab) lanes(ctx context.Context) (pair, error) {
	items := l.items / 2
	heldJob := func(int) dcb.Payload { return jobRequested{Job: heldLane + newID()} }
	behind := func(held int) trial {
		return func(watch stopwatch) (perSecond float64, err error) {
			err = l.withCopy(ctx, dulyFixture(ctx, "held", held, heldJob), func(s *store) error {
				if err := s.fill(ctx, 0, items, readyJob); err != nil {
					return err
				}
				perSecond, err = passHeldLane(ctx, watch, s, held, items)
				return err
			})
			return perSecond, cmp.Or(err, l.sweep())
		}
	}
	return l.interleave(l.slowRounds, behind(l.history/10), behind(0))
}

// passHeldLane holds the first calls until the clock runs, which leaves the replay
// of the list out of the time. The held lane's first call outlasts the trial.
func passHeldLane(ctx context.Context, watch stopwatch, s *store, held, items int) (perSecond float64, err error) {
	var heldCalls atomic.Int64
	arrived, gate, over := make(chan struct{}), make(chan struct{}), make(chan struct{})
	arrive, release := sync.OnceFunc(func() { close(arrived) }), sync.OnceFunc(func() { close(gate) })
	jobs := newJobs("Lanes", func(ctx context.Context, w *automation.Writer, item job) error {
		arrive()
		<-gate
		if strings.HasPrefix(item.ID, heldLane) {
			heldCalls.Add(1)
			<-over
		}
		return callAndFinish(ctx, w, item)
	})
	jobs.Workers, jobs.HandleTimeout = manyWorkers, 2*patience
	jobs.Lane = func(item job) string {
		if strings.HasPrefix(item.ID, heldLane) {
			return heldLane
		}
		return item.ID
	}
	err = s.withRunningApp(ctx, []duly.Component{jobs}, func(*duly.App) error {
		defer close(over)
		defer release()
		if _, err := receive(ctx, "the first item", arrived); err != nil {
			return err
		}
		took, err := watch(func() error {
			release()
			return s.await(ctx, held+2*items)
		})
		perSecond = rate(items, took)
		return cmp.Or(err,
			same("calls in the held lane", int(heldCalls.Load()), min(held, 1)),
			s.verifyTail(ctx, held+items, typeJobDone, items))
	})
	return perSecond, err
}

// rateLimit takes its figure from when the calls began, as the other system would.
func (l *lab) rateLimit(ctx context.Context) (pair, error) {
	const limit, slowCallTime = 500, 200 * time.Millisecond
	items := l.items / 4
	return l.interleave(l.slowRounds, func(watch stopwatch) (float64, error) {
		var (
			mu     sync.Mutex
			starts []time.Time
		)
		jobs := newJobs("Rate", func(ctx context.Context, w *automation.Writer, item job) error {
			mu.Lock()
			starts = append(starts, time.Now())
			mu.Unlock()
			time.Sleep(slowCallTime)
			return finishJob(ctx, w, item)
		})
		jobs.Workers, jobs.Rate = manyWorkers, automation.Rate{Calls: limit, Per: time.Second}
		if _, err := l.catchUp(ctx, watch, dulyFixture(ctx, "jobs", items, readyJob), jobs, typeJobDone, items); err != nil {
			return 0, err
		}
		if most := busiestSecond(starts); most > limit {
			return 0, fmt.Errorf("%d calls began within one second, above the limit of %d", most, limit)
		}
		return rate(items-1, starts[items-1].Sub(starts[0])), same("calls", len(starts), items)
	}, known(limit))
}

// busiestSecond returns the most of the sorted moments that any one second holds.
func busiestSecond(moments []time.Time) (most int) {
	for i, from := range moments {
		end, _ := slices.BinarySearchFunc(moments, from.Add(time.Second), time.Time.Compare)
		most = max(most, end-i)
	}
	return most
}
