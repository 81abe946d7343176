// Package policy reacts to events with commands: whenever this happens, do that.
//
// A policy takes its events one at a time, in order, on the one instance that
// holds its lease. The events of a reaction are stored together with the
// policy's bookmark, so each event takes effect once. A reaction that fails holds
// up those behind it; work that must be put aside, or that calls another system,
// belongs in package automation.
package policy

import (
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

type declaration = processor.Declaration

// Start says where a policy begins when it is first deployed. After that it
// resumes from its bookmark, whatever this says.
type Start string

const (
	// FromNowOn leaves alone what happened before the first deployment.
	FromNowOn Start = "from-now-on"
	// FromTheBeginning reacts to every matching event ever stored.
	FromTheBeginning Start = "from-the-beginning"
)

// OnRejection says what it means when a policy's command is rejected. Every
// other failure stalls the policy.
type OnRejection string

const (
	// Stall takes a rejection for a fault: the event is retried, and the events
	// behind it wait, until it succeeds or an operator skips it.
	Stall OnRejection = "stall"
	// Skip takes a rejection for the command's answer, and moves on.
	Skip OnRejection = "skip"
)

// Config holds a policy's choices. Start and OnRejection have no default, since
// only the domain knows the answer.
type Config struct {
	Start       Start
	OnRejection OnRejection
	// Backoff is the wait after the given number of failures in a row,
	// from 1. By default it doubles from a second to a minute.
	Backoff func(failures int, lastFailure error) time.Duration
}

// A Reaction maps one type of event to a command. Make one with [On].
type Reaction struct {
	handler dcb.Handler[dcb.Command]
}

// On returns the reaction to events of type E; a nil command lets an event
// pass. The function only maps: the command loads what it needs and decides.
func On[E dcb.Payload](react func(event dcb.Event[E]) dcb.Command) Reaction {
	return Reaction{dcb.On(func(command *dcb.Command, event dcb.Event[E]) { *command = react(event) })}
}

// A Policy is a named set of reactions. It holds no state, so one value may
// serve any number of apps.
type Policy struct {
	declaration
}

// New makes a policy, with one reaction for each type of event. The name keys
// its bookmark, its lease and its idempotency keys: a new name is a new policy.
func New(name string, config Config, reactions ...Reaction) *Policy {
	if config.Backoff == nil {
		config.Backoff = func(failures int, _ error) time.Duration {
			return processor.Doubling(time.Second, time.Minute, failures)
		}
	}
	handlers := make([]dcb.Handler[dcb.Command], len(reactions))
	for i, reaction := range reactions {
		handlers[i] = reaction.handler
	}
	fold := dcb.NewFold(handlers...)
	return &Policy{processor.Declare(func(r *processor.Registry) {
		query, err := fold.Query()
		r.CheckQuery(ops.Policy, name, query, err)
		config.check(r, name)
		if err == nil && countTypes(query) < len(reactions) {
			r.Mistake("policy %q has two reactions to one type of event: merge them, or make two policies", name)
		}
		l := &loop{name: name, config: config, fold: fold, runtime: r.Runtime, events: r.Feed.Subscribe(query)}
		l.worker = r.Define(processor.Spec{
			Name: name, Kind: ops.Policy, Leased: true, Query: query, Actions: []ops.Action{ops.Skip},
			Settings: map[string]string{"start": string(config.Start), "onRejection": string(config.OnRejection)},
			Step:     l.step,
			Deploy:   func(ctx context.Context) error { return r.CreateBookmark(ctx, name, config.Start == FromNowOn) },
		})
	})}
}

func (c Config) check(r *processor.Registry, name string) {
	if c.Start != FromNowOn && c.Start != FromTheBeginning {
		r.Mistake("policy %q does not say where it starts: set Start to policy.FromNowOn or policy.FromTheBeginning", name)
	}
	if c.OnRejection != Stall && c.OnRejection != Skip {
		r.Mistake("policy %q does not say what a rejection does: set OnRejection to policy.Stall or policy.Skip", name)
	}
}

func countTypes(query dcb.Query) (count int) {
	for _, item := range query {
		count += len(item.Types)
	}
	return count
}
