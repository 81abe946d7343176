package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/readmodel"
)

const (
	// soakRate is the commands a second, each of which leads to three events.
	soakRate    = 200
	soakSamples = 60
)

// A gauge is flat if its median over the last quarter of the soak is at most a
// tenth and its slack above that over the second. The first is for warming up.
type gauge struct {
	name     string
	read     func() float64
	text     func(float64) string
	slack    float64
	readings []float64
}

func (g *gauge) judge() []string {
	const quarter = soakSamples / 4
	early, late := median(g.readings[quarter:2*quarter]), median(g.readings[3*quarter:])
	return []string{g.name, g.text(early), g.text(late), g.text(slices.Max(g.readings)), verdict(late <= 1.1*early+g.slack)}
}

// soakRun keeps a whole flow going: a command requests a job, an automation does it,
// a policy pays for it, and a read model sums up the payments.
func (l *lab) soakRun(ctx context.Context) (table, error) {
	if l.soak <= 0 {
		return nil, fmt.Errorf("-soak is %s: give it a length, such as 10m", l.soak)
	}
	rows := table{{"soak of " + l.soak.String(), "second quarter", "last quarter", "highest", "flat"}}
	model := readmodel.NewPublishing("Ledger", ledgerFold)
	pay := newPolicy("Pay", func(jobDone) dcb.Command { return topUp(accountID(rand.N(1_000))) })
	err := l.withEmptyStore(ctx, func(s *store) error {
		gauges := []*gauge{
			{name: "heap", read: settledHeap, text: mebibytes, slack: mebibyte},
			{name: "goroutines", read: func() float64 { return float64(runtime.NumGoroutine()) }, text: number, slack: 3},
			{name: "WAL", read: func() float64 { return s.bytes("-wal") }, text: mebibytes, slack: mebibyte},
		}
		return s.withRunningApp(ctx, []duly.Component{newJobs("Work", finishJob), pay, model}, func(app *duly.App) error {
			var sent int
			took, err := l.profiler.timed(func() (err error) {
				sent, err = l.feed(ctx, app, gauges)
				return err
			})
			if err != nil {
				return err
			}
			l.say("  %s commands at %s/s", number(float64(sent)), number(rate(sent, took)))
			for _, g := range gauges {
				rows = append(rows, g.judge())
			}
			if err := s.await(ctx, 3*sent); err != nil {
				return err
			}
			state, err := model.Latest(ctx)
			return cmp.Or(err, same("payments", state, ledger{Deposits: int64(sent), Cents: int64(sent)}))
		})
	})
	return rows, err
}

// feed sends commands by the clock, so a pause is made up for, and reads the gauges
// at even intervals.
func (l *lab) feed(ctx context.Context, app *duly.App, gauges []*gauge) (sent int, err error) {
	began := time.Now()
	for sample := range time.Duration(soakSamples) {
		for ; time.Duration(sent)*time.Second/soakRate < l.soak*(sample+1)/soakSamples; sent++ {
			time.Sleep(time.Until(began.Add(time.Duration(sent) * time.Second / soakRate)))
			id := newID()
			if _, err := app.Execute(ctx, dcb.Raise(jobRequested{Job: id}), dcb.WithKey(idempotency.NewKey("request", id))); err != nil {
				return sent, err
			}
		}
		line := "  " + time.Since(began).Round(time.Second).String()
		for _, g := range gauges {
			reading := g.read()
			g.readings = append(g.readings, reading)
			line += fmt.Sprintf(", %s %s", g.name, g.text(reading))
		}
		l.say("%s", line)
	}
	return sent, nil
}
