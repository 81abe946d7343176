package main

import (
	"context"
	"fmt"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/readmodel"
)

// scale measures one file, grows it tenfold and measures it again.
func (l *lab) scale(ctx context.Context) (table, error) {
	dir, err := l.private(dulyHistory(ctx, l.history))
	if err != nil {
		return nil, err
	}
	rows, err := l.survey(ctx, dir, l.history)
	if err != nil {
		return nil, err
	}
	err = withStore(ctx, dir, func(s *store) (err error) {
		for from := l.history; from < 10*l.history && err == nil; from += l.history {
			l.say("  growing to %s events", number(float64(from+l.history)))
			err = s.fill(ctx, from, from+l.history, historyEvent)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	grown, err := l.survey(ctx, dir, 10*l.history)
	if err != nil {
		return nil, err
	}
	for i := range rows {
		rows[i] = append(rows[i], grown[i][1])
	}
	return rows, nil
}

// A survey gathers the figures of one size of the file.
type survey struct {
	*lab
	dir    string
	events int
	rows   table
}

func (l *lab) survey(ctx context.Context, dir string, events int) (table, error) {
	v := &survey{lab: l, dir: dir, events: events}
	v.note("scale", number(float64(events))+" events")
	if err := warm(dir); err != nil {
		return nil, err
	}
	if err := v.starts(ctx); err != nil {
		return nil, err
	}
	err := withStore(ctx, dir, func(s *store) error {
		stored, err := s.Head(ctx)
		if err != nil {
			return err
		}
		v.note("file, an event", number(s.bytes("")/float64(stored))+" B")
		if err := v.queries(ctx, s); err != nil {
			return err
		}
		return s.withRunningApp(ctx, nil, func(app *duly.App) error { return v.commands(ctx, s, app) })
	})
	return v.rows, err
}

func (v *survey) note(name, figure string) {
	v.say("  %s: %s", name, figure)
	v.rows = append(v.rows, []string{name, figure})
}

// starts times each kind of start once, since a long replay averages itself.
func (v *survey) starts(ctx context.Context) error {
	replayed, err := startUp(ctx, v.profiler.timed, v.dir, v.events, readmodel.Snapshots{})
	if err != nil {
		return err
	}
	snapshots, err := v.takeSnapshots(ctx, v.dir, v.events)
	if err != nil {
		return err
	}
	restored, err := startUp(ctx, v.profiler.timed, v.dir, v.events, snapshots)
	if err != nil {
		return err
	}
	v.note("start by replay", number(millis(replayed.took))+string(milliseconds))
	v.note("start from snapshots", number(millis(restored.took))+string(milliseconds))
	v.note("heap with every account's balance", mebibytes(replayed.heap))
	return nil
}

func (v *survey) queries(ctx context.Context, s *store) error {
	for _, sh := range shapes() {
		try, times := v.timeShape(ctx, sh, s, v.events), make([]float64, v.rounds)
		for i := range times {
			var err error
			times[i], err = try(v.profiler.timed)
			if err != nil {
				return err
			}
		}
		v.note("query: "+sh.name, number(median(times))+string(microseconds))
	}
	return nil
}

func (v *survey) commands(ctx context.Context, s *store, app *duly.App) error {
	command := func() error { return execute(ctx, app, randomDeposit(v.events)) }
	for _, writers := range []int{1, crowd} {
		var rates, latencies []float64
		for range v.rounds {
			done, err := v.hammerAndCount(ctx, v.profiler.timed, writers, command, length(ctx, s))
			if err != nil {
				return err
			}
			rates, latencies = append(rates, done.rate()), append(latencies, done.latencies...)
		}
		v.note(fmt.Sprintf("commands, %d at a time", writers), number(median(rates))+string(perSecond))
		v.note(fmt.Sprintf("p99 latency, %d at a time", writers), number(quantile(latencies, 0.99))+string(milliseconds))
	}
	v.note("heap without read models", mebibytes(settledHeap()))
	return nil
}
