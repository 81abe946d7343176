package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience bounds a wait for work that should long be done.
const patience = 3 * time.Minute

// A stopwatch times the part of a trial that counts.
type stopwatch func(work func() error) (time.Duration, error)

// A trial sets up, times and checks one round of one side, and returns its figure.
type trial func(stopwatch) (float64, error)

type pair struct{ duly, reference float64 }

// timed first collects the garbage, so that neither side pays for the other's.
func timed(work func() error) (time.Duration, error) {
	runtime.GC()
	return elapsed(work)
}

func elapsed(work func() error) (time.Duration, error) {
	began := time.Now()
	err := work()
	return time.Since(began), err
}

// interleave returns each side's median. They take turns at going first, so that
// a drift in the machine's speed falls on both.
func (l *lab) interleave(rounds int, duly, reference trial) (pair, error) {
	sides := [2]struct {
		name    string
		trial   trial
		watch   stopwatch
		figures []float64
	}{{name: "Duly", trial: duly, watch: l.profiler.timed}, {name: "reference", trial: reference, watch: timed}}
	for round := range rounds {
		for turn := range sides {
			side := &sides[(round+turn)%2]
			figure, err := side.trial(side.watch)
			if err != nil {
				return pair{}, fmt.Errorf("%s: %w", side.name, err)
			}
			side.figures = append(side.figures, figure)
		}
	}
	l.say("  Duly %s; reference %s", numbers(sides[0].figures), numbers(sides[1].figures))
	return pair{median(sides[0].figures), median(sides[1].figures)}, nil
}

// A load is what concurrent writers got done.
type load struct {
	took time.Duration
	// latencies has one entry for each call, in milliseconds.
	latencies []float64
}

func (l load) calls() int    { return len(l.latencies) }
func (l load) rate() float64 { return rate(l.calls(), l.took) }

// hammer has each writer repeat call for the given time. Any error ends the trial.
func hammer(ctx context.Context, watch stopwatch, writers int, length time.Duration, call func() error) (load, error) {
	latencies := make([][]float64, writers)
	took, err := watch(func() error {
		group, ctx := errgroup.WithContext(ctx)
		end := time.Now().Add(length)
		for i := range writers {
			group.Go(func() error {
				for more := true; more && ctx.Err() == nil; more = time.Now().Before(end) {
					latency, err := elapsed(call)
					if err != nil {
						return err
					}
					latencies[i] = append(latencies[i], millis(latency))
				}
				return ctx.Err()
			})
		}
		return group.Wait()
	})
	return load{took, slices.Concat(latencies...)}, err
}

// hammerAndCount is hammer for calls that must each add one to what count returns.
func (l *lab) hammerAndCount(
	ctx context.Context, watch stopwatch, writers int, call func() error, count func() (int, error),
) (load, error) {
	before, err := count()
	if err != nil {
		return load{}, err
	}
	done, err := hammer(ctx, watch, writers, l.burst, call)
	if err != nil {
		return done, err
	}
	return done, verify("writes", before+done.calls(), count)
}

// verify fails unless count returns what is wanted.
func verify(what string, want int, count func() (int, error)) error {
	got, err := count()
	if err != nil {
		return err
	}
	return same(what, got, want)
}

func same[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("the work was not done: %s: got %+v, want %+v", what, got, want)
	}
	return nil
}

func receive[T any](ctx context.Context, what string, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, ctx.Err()
	case <-time.After(patience):
		return value, fmt.Errorf("gave up waiting for %s", what)
	}
}

// poll is for waits that are not timed.
func poll(ctx context.Context, what string, done func() (bool, error)) error {
	end := time.Now().Add(patience)
	for ctx.Err() == nil {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if time.Now().After(end) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
	return ctx.Err()
}

func rate(count int, took time.Duration) float64 { return float64(count) / took.Seconds() }
func millis(d time.Duration) float64             { return d.Seconds() * 1000 }
func median(figures []float64) float64           { return quantile(figures, 0.5) }

func quantile(figures []float64, q float64) float64 {
	return slices.Sorted(slices.Values(figures))[int(q*float64(len(figures)))]
}
