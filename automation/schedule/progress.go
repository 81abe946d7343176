package schedule

import (
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// progress is the whole state of a schedule. Each change stores all of it, so
// only the newest event is ever read.
type progress struct {
	Schedule string `json:"schedule"`
	// Through is the last tick that was handled, or the first deployment.
	Through time.Time `json:"through"`
	// Rules are those that may have ticks after Through, oldest first.
	Rules []rule `json:"rules"`
}

// A rule gives the ticks after From, up to the From of the next rule. So a new
// expression neither invents ticks in the past nor drops those still owed.
type rule struct {
	Cron string    `json:"cron"`
	Zone string    `json:"zone"`
	From time.Time `json:"from"`
}

func (progress) EventType() string { return "duly.ScheduleAdvanced" }
func (progress) Stream() string    { return dcb.SystemStream }
func (p progress) Tags() []dcb.Tag { return []dcb.Tag{ops.Processor.Tag(p.Schedule)} }

func progressOf(name string) dcb.Query {
	p := progress{Schedule: name}
	return dcb.Query{{Stream: p.Stream(), Types: []string{p.EventType()}, Tags: p.Tags()}}
}

func (r rule) is(config Config) bool { return r.Cron == config.Cron && r.Zone == config.Zone }

// deploySchedule fixes the time from which ticks count. With replace it also
// puts its expression in the place of a different one.
type deploySchedule struct {
	name    string
	config  Config
	replace bool
}

func (deploySchedule) CommandName() string { return "DeploySchedule" }

func (c deploySchedule) Execute(ctx context.Context, d *dcb.Decision) error {
	last, found, err := dcb.Last[progress](ctx, d, ops.Processor.Tag(c.name))
	if err != nil {
		return err
	}
	p, from := last.Data, d.Now().UTC()
	if !found || len(p.Rules) == 0 {
		p = progress{Schedule: c.name, Through: from}
	} else if current := p.Rules[len(p.Rules)-1]; current.is(c.config) || !c.replace {
		return nil
	} else if current.From.After(from) {
		from = current.From // another machine's clock was ahead
	}
	p.Rules = append(p.Rules, rule{Cron: c.config.Cron, Zone: c.config.Zone, From: from})
	d.Raise(p)
	return nil
}

// completeTick settles a tick, and with it all that came before.
type completeTick Tick

func (completeTick) CommandName() string { return "CompleteTick" }

func (c completeTick) Execute(ctx context.Context, d *dcb.Decision) error {
	last, found, err := dcb.Last[progress](ctx, d, ops.Processor.Tag(c.Schedule))
	if err != nil || !found || !c.At.After(last.Data.Through) {
		return err
	}
	p := last.Data
	p.Through = c.At.UTC()
	for len(p.Rules) > 1 && !p.Rules[1].From.After(p.Through) {
		p.Rules = p.Rules[1:]
	}
	d.Raise(p)
	return nil
}
