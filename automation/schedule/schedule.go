// Package schedule runs a job at the times of a cron expression, each tick once
// in the whole deployment.
//
// A schedule is an automation whose to-do list is the calendar. Its progress is
// in the log, so it survives restarts and failovers, and ticks count from its
// first deployment. A crash during a tick delivers that tick again, so every
// effect takes a key from [Tick.Key].
package schedule

import (
	"cmp"
	"context"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/processor"
)

type declaration = processor.Declaration

// Missed says what becomes of ticks that were not handled in their time: because
// no instance ran, the schedule was stopped, or the handler was slow or failing.
type Missed string

const (
	// RunAll handles every tick, oldest first. One that fails holds up the rest.
	RunAll Missed = "run-all"
	// RunOnce handles only the newest of the ticks that are due, however late. One
	// that fails is tried until the next takes its place.
	RunOnce Missed = "run-once"
	// Skip is [RunOnce] for work that is better never than late: no attempt at a
	// tick begins more than [Config.Grace] after its time.
	Skip Missed = "skip"
)

// Config says when a schedule ticks. Only Grace has a default.
type Config struct {
	// Cron has five fields (minute, hour, day of month, month, day of week), or is
	// one of @hourly, @daily, @weekly, @monthly and @yearly.
	Cron string
	// Zone is the IANA name of the zone whose clocks Cron reads, such as
	// "Europe/Brussels" or "UTC".
	//
	// A time that the clocks jump over ticks when they jump, and one that they
	// repeat ticks the first time only. An expression that covers every hour of
	// the day keeps its rhythm instead, through days of 23 and 25 hours.
	Zone   string
	Missed Missed
	// Grace is how late a tick may begin under [Skip]. The default is a minute.
	Grace time.Duration
}

// A Tick is one time at which a schedule's job is to run.
type Tick struct {
	// Schedule is the name of the schedule.
	Schedule string
	// At is the time that the tick stands for, in the schedule's zone. It is the
	// same on every delivery, so work out "yesterday" from it and not from the clock.
	At time.Time
	// Since is the At of the last tick that was handled, or the time of the first
	// deployment. The spans from Since to At leave no gap when ticks are missed.
	Since time.Time
}

// Key returns the key for one effect of the tick, the same on every delivery.
func (t Tick) Key(purpose string) idempotency.Key {
	return idempotency.NewKey(purpose, t.Schedule, t.At.UTC().Format("20060102T150405Z"))
}

// A Schedule hands its ticks to a handler one at a time and in order, on the
// instance that holds its lease. It holds no state, so one value may serve any
// number of apps. Set its fields before the app is built.
type Schedule struct {
	declaration
	// OnFailure is as in [automation.Automation], but no action lets a later tick
	// pass a failed one: [Missed] decides that. To give up on a tick, return nil
	// from the handler.
	OnFailure func(ctx context.Context, w *automation.Writer, tick Tick, cause error) (automation.FailureAction, error)
	// Backoff is the wait after the given number of failures in a row,
	// from 1. By default it doubles from 10 seconds to 5 minutes.
	Backoff func(failures int, lastFailure error) time.Duration
	// HandleTimeout, if set, cancels each call of the handler and of OnFailure
	// after this long.
	HandleTimeout time.Duration

	name   string
	config Config
	handle func(context.Context, *automation.Writer, Tick) error
}

// New makes a schedule. A tick is done when its handler returns nil, whether or
// not it raised anything. The name keys the schedule's progress and its lease: a
// new name is a new schedule.
func New(name string, config Config, handle func(ctx context.Context, w *automation.Writer, tick Tick) error) *Schedule {
	s := &Schedule{name: name, config: config, handle: handle}
	s.declaration = processor.Declare(s.register)
	return s
}

func (s *Schedule) register(r *processor.Registry) {
	s.check(r)
	wall, cronErr := parseCron(s.config.Cron)
	zone, zoneErr := loadZone(s.config.Zone)
	for _, err := range []error{cronErr, zoneErr} {
		if err != nil {
			r.Mistake("schedule %q: %w", s.name, err)
		}
	}
	run := &runner{Schedule: *s, runtime: r.Runtime, own: timetable{wall, zone}}
	run.config.Grace = cmp.Or(s.config.Grace, time.Minute)
	run.attach(r)
}

func (s *Schedule) check(r *processor.Registry) {
	switch missed := s.config.Missed; {
	case missed != RunAll && missed != RunOnce && missed != Skip:
		r.Mistake("schedule %q does not say what becomes of missed ticks: "+
			"set Missed to schedule.RunAll, schedule.RunOnce or schedule.Skip", s.name)
	case missed != Skip && s.config.Grace != 0:
		r.Mistake("schedule %q has a Grace, which only schedule.Skip uses: remove it", s.name)
	}
	if s.config.Grace < 0 || s.HandleTimeout < 0 {
		r.Mistake("schedule %q has a negative Grace or HandleTimeout: use 0 for the default", s.name)
	}
	if s.handle == nil {
		r.Mistake("schedule %q has no handler: pass one to schedule.New", s.name)
	}
}
