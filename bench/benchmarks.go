package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A benchmark is either a ratio against a target, or a study with a table of its own.
type benchmark struct {
	name string

	compare func(*lab, context.Context) (pair, error)
	unit    unit
	against string
	target  float64

	study func(*lab, context.Context) (table, error)
}

// A unit is that of a rate or of a time.
type unit string

const (
	perSecond    unit = "/s"
	milliseconds unit = " ms"
	microseconds unit = " µs"
)

// speed turns a figure into one of which more is better.
func (u unit) speed(figure float64) float64 {
	if u == perSecond {
		return figure
	}
	return 1 / figure
}

func standard() []benchmark {
	return []benchmark{
		{name: "drain", compare: (*lab).drain, unit: perSecond, against: "River, tuned", target: 2},
		{name: "drain-sync", compare: (*lab).drainSync, unit: perSecond, against: "one row a transaction", target: 0.6},
		{name: "calls", compare: (*lab).calls, unit: perSecond, against: "River, tuned", target: 2},
		{name: "calls-100", compare: (*lab).calls100, unit: perSecond, against: "the ceiling", target: 0.9},
		{name: "calls-managed", compare: (*lab).callsManaged, unit: perSecond, against: "River, tuned", target: 1.2},
		{name: "lanes", compare: (*lab).lanes, unit: perSecond, against: "no held lane", target: 0.7},
		{name: "rate", compare: (*lab).rateLimit, unit: perSecond, against: "the limit", target: 0.95},
		{name: "wake", compare: (*lab).wake, unit: milliseconds, against: "River, tuned", target: 3},
		{name: "policy", compare: (*lab).policy, unit: perSecond, against: "commands one by one", target: 3},
		{name: "command-1", compare: commands(1, randomDeposit), unit: perSecond, against: "plain stream table", target: 0.8},
		{name: "command-64", compare: commands(crowd, randomDeposit), unit: perSecond, against: "plain stream table", target: 2},
		{name: "command-64-ulid", compare: commands(crowd, newAccount), unit: perSecond, against: "plain stream table", target: 4},
		{name: "hot", compare: (*lab).hot, unit: perSecond, against: "one writer", target: 0.7},
		{name: "replay", compare: (*lab).replay, unit: perSecond, against: "plain loop", target: 2},
		{name: "query-growth", compare: (*lab).queryGrowth, unit: microseconds, against: "a tenth of the history", target: 0.5},
		{name: "backlog-growth", compare: (*lab).backlogGrowth, unit: perSecond, against: "nothing deferred", target: 0.7},
		{name: "restart", compare: (*lab).restart, unit: milliseconds, against: "full replay", target: 10},
		{name: "cluster-64", compare: (*lab).cluster, unit: perSecond, against: "bare raft", target: 0.4},
		{name: "memory", study: (*lab).memory},
	}
}

func extras() []benchmark {
	return []benchmark{
		{name: "idle", compare: (*lab).idle, unit: perSecond, against: "no processors", target: 0.8},
		{name: "scale", study: (*lab).scale},
		{name: "soak", study: (*lab).soakRun},
	}
}

func names(benchmarks []benchmark) (names []string) {
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	return names
}

func find(name string) (benchmark, error) {
	all := slices.Concat(standard(), extras())
	if i := slices.Index(names(all), name); i >= 0 {
		return all[i], nil
	}
	return benchmark{}, fmt.Errorf("there is no benchmark %q: choose from %s", name, strings.Join(names(all), ", "))
}

func choose(wanted []string) (chosen []benchmark, err error) {
	if len(wanted) == 0 {
		return standard(), nil
	}
	for _, name := range wanted {
		b, err := find(name)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, b)
	}
	return chosen, nil
}

func (b benchmark) run(ctx context.Context, l *lab, r *report) error {
	if b.study != nil {
		study, err := b.study(l, ctx)
		if err == nil {
			r.studies = append(r.studies, study)
		}
		return err
	}
	medians, err := b.compare(l, ctx)
	if err != nil {
		return err
	}
	ratio := b.unit.speed(medians.duly) / b.unit.speed(medians.reference)
	return r.add(result{Name: b.name, Duly: medians.duly, Reference: medians.reference, Ratio: ratio, benchmark: b})
}
