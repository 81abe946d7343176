package itemloop

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/duly-go/duly/internal/processor"
)

const (
	maxWorkers   = 100_000
	maxRateCalls = 1_000_000
	minRatePer   = time.Millisecond
	maxRatePer   = 24 * time.Hour
)

// A Config says what a [Loop] does with its list.
type Config[K ID, V any] struct {
	List  List[K, V]
	Order Order
	// Pure says that only events and the clock change what the list has due.
	Pure bool

	// Before, if set, runs at the start of each step. It may move the input's Head
	// on. Its outcome, if it has one, ends the step.
	Before func(context.Context, *processor.StepInput) *processor.Outcome
	Handle func(context.Context, *Call, Item[K, V]) error
	// BeginsLater leaves it to Handle to say when its outside call begins, with [Call.Begin].
	BeginsLater bool
	// OnFailure may be nil, for RetryItem.
	OnFailure func(context.Context, *Call, Item[K, V], error) (Action, error)

	Workers int
	Lane    func(Item[K, V]) string
	Rate    Rate

	// BatchSize, Poll and Backoff have the defaults of automation.Pacing.
	BatchSize int
	Poll      time.Duration
	Backoff   func(failures int, lastFailure error) time.Duration
	// NoRoundBackoff says that items failing one after another are no reason to back off.
	NoRoundBackoff bool
}

// DefaultBackoff doubles from 10 seconds to 5 minutes.
func DefaultBackoff(failures int, _ error) time.Duration {
	return processor.Doubling(10*time.Second, 5*time.Minute, failures)
}

// Delay asks a user's backoff, and is never zero. If that panics, it is the
// default's, with the panic.
func Delay(backoff func(int, error) time.Duration, failures int, cause error) (time.Duration, error) {
	wait := DefaultBackoff(failures, cause)
	err := processor.Guard(func() error { wait = backoff(failures, cause); return nil })
	return max(wait, time.Millisecond), err
}

// check notes the settings that are negative or absurd.
func (c *Config[K, V]) check(r *processor.Registry, what string) {
	if c.Workers < 0 || c.Workers > maxWorkers {
		r.Mistake("%s has %d Workers: use 1 to 100,000, or 0 for one call at a time", what, c.Workers)
	}
	switch rate := c.Rate; {
	case rate == Rate{}:
	case rate.Calls < 1 || rate.Calls > maxRateCalls:
		r.Mistake("%s has a Rate of %d Calls: allow 1 to 1,000,000, or leave all of Rate out for no limit", what, rate.Calls)
	case rate.Per < minRatePer || rate.Per > maxRatePer:
		r.Mistake("%s has a Rate whose Per is %s: use a millisecond to 24 hours, such as time.Second", what, rate.Per)
	}
}

// describe adds the settings that differ from their defaults.
func (c *Config[K, V]) describe(settings map[string]string) map[string]string {
	set := func(name, value string) {
		if settings == nil {
			settings = map[string]string{}
		}
		settings[name] = value
	}
	if c.Workers > 0 {
		set("workers", strconv.Itoa(c.Workers))
	}
	if c.Lane != nil {
		set("lanes", "true")
	}
	if c.Rate.Calls > 0 {
		set("rate", fmt.Sprintf("%d per %s", c.Rate.Calls, c.Rate.Per))
	}
	return settings
}

func (c *Config[K, V]) setDefaults() {
	c.Workers, c.BatchSize, c.Poll = max(c.Workers, 1), cmp.Or(c.BatchSize, 50), cmp.Or(c.Poll, 10*time.Second)
	if c.Backoff == nil {
		c.Backoff = DefaultBackoff
	}
}

// laneOf asks about an item as it was added, so that its lane never changes. A
// panic ends the step: without the lane, no later item is known to be free to go.
func (c *Config[K, V]) laneOf(listed *Listed[K, V]) string {
	defer func() {
		if value := recover(); value != nil {
			panic(fmt.Sprintf("Lane, for item %.80q: %v", IDText(listed.ID), value))
		}
	}()
	item := listed.Item
	if listed.Original != nil {
		item.Value = *listed.Original
	}
	return c.Lane(item)
}
