package main

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/bench/peer"
	"github.com/duly-go/duly/dcb"
)

// wake times one job at a time, from the call that stores it to the first line of
// its handler.
func (l *lab) wake(ctx context.Context) (pair, error) {
	river, err := l.tuneRiver(ctx, peer.RiverTunings(), l.wakeRiver, milliseconds)
	if err != nil {
		return pair{}, err
	}
	return l.interleave(l.rounds, func(watch stopwatch) (float64, error) { return l.wakeDuly(ctx, watch) }, river)
}

func (l *lab) wakeDuly(ctx context.Context, watch stopwatch) (latency float64, err error) {
	woken := make(chan time.Time, l.samples)
	jobs := newJobs("Wake", func(ctx context.Context, w *automation.Writer, item job) error {
		woken <- time.Now()
		return finishJob(ctx, w, item)
	})
	err = l.withEmptyStore(ctx, func(s *store) error {
		err := s.withRunningApp(ctx, []duly.Component{jobs}, func(app *duly.App) error {
			latency, err = l.medianWake(ctx, watch, woken, func(id string) error {
				return execute(ctx, app, dcb.Raise(jobRequested{Job: id}))
			})
			return err
		})
		return cmp.Or(err, verify("events", 2*l.samples, length(ctx, s)))
	})
	return latency, err
}

func (l *lab) wakeRiver(ctx context.Context, tuning peer.RiverTuning, watch stopwatch) (float64, error) {
	woken := make(chan time.Time, l.samples)
	river, err := l.openRiver(ctx, tuning, func() { woken <- time.Now() })
	if err != nil {
		return 0, err
	}
	defer river.Close()
	if err := river.Start(); err != nil {
		return 0, err
	}
	latency, err := l.medianWake(ctx, watch, woken, river.Insert)
	return latency, cmp.Or(err, river.Stop(), verify("completed jobs", l.samples, river.Completed))
}

func (l *lab) medianWake(ctx context.Context, watch stopwatch, woken <-chan time.Time, submit func(id string) error) (float64, error) {
	latencies := make([]float64, l.samples)
	_, err := watch(func() error {
		for i := range latencies {
			// Long enough for the worker to be idle again, and in step with no poll.
			time.Sleep(3*time.Millisecond + rand.N(3*time.Millisecond))
			id := newID()
			began := time.Now()
			if err := submit(id); err != nil {
				return err
			}
			at, err := receive(ctx, "the handler", woken)
			if err != nil {
				return err
			}
			latencies[i] = millis(at.Sub(began))
		}
		return nil
	})
	return median(latencies), err
}
