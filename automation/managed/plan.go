package managed

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/internal/processor"
)

const (
	defaultMaxAttempts = 10
	defaultHeartbeat   = time.Minute
)

// A plan is a definition with its defaults filled in.
type plan[V any] struct {
	mappings[V]
	// act takes an item that is due, and not exhausted, as far as it can go now.
	act         func(context.Context, *task[V]) error
	onExhausted func(Item[V], string) dcb.Command

	lane    func(Item[V]) string
	unsaved unsavedRefs

	// system is empty but for a translation.
	system      string
	workers     int
	rate        automation.Rate
	backfill    bool
	maxAttempts int
	backoff     func(failures int, lastFailure error) time.Duration
	heartbeat   time.Duration
	timeout     time.Duration
}

// checked notes the mistakes that both kinds of list can have.
func (p plan[V]) checked(r *processor.Registry, name string) plan[V] {
	if p.maxAttempts < 0 || p.heartbeat < 0 || p.timeout < 0 {
		r.Mistake("managed list %q has a negative MaxAttempts, HeartbeatInterval or timeout: use 0 for the default", name)
	}
	p.maxAttempts = cmp.Or(p.maxAttempts, defaultMaxAttempts)
	p.heartbeat = cmp.Or(max(p.heartbeat, 0), defaultHeartbeat)
	if p.backoff == nil {
		p.backoff = itemloop.DefaultBackoff
	}
	return p
}

// callsOutside reports a translation, which records each call before it begins.
func (p plan[V]) callsOutside() bool { return p.resolve == nil }

func (p plan[V]) settings() map[string]string {
	settings := map[string]string{
		"maxAttempts":       strconv.Itoa(p.maxAttempts),
		"heartbeatInterval": p.heartbeat.String(),
		"timeout":           p.timeout.String(),
		"backfill":          strconv.FormatBool(p.backfill),
	}
	if p.system != "" {
		settings["system"] = p.system
	}
	return settings
}

// Silent is the OnExhausted of a list whose abandoned row is record enough.
func Silent[V any](Item[V], string) dcb.Command { return nil }
