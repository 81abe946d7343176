package ops

import (
	"time"

	"github.com/duly-go/duly/dcb"
)

// A Listener receives an instance's lifecycle events in order, on a goroutine
// of its own. It may block, panic or call the app without harming either; one
// that falls 4,096 events behind loses the newer ones.
type Listener func(Event)

// An Event is something that happened on this instance. It is never stored.
// Switch on its type: [Started], [Processed], [ItemFailed], [Failed],
// [Stopped], [Skipped], [LeaseAcquired], [LeaseReleased] or [CommandRejected].
// Later releases may add others.
type Event interface {
	Source() Origin
}

// Origin is where and when an [Event] happened.
type Origin struct {
	// Processor and Kind are empty for a [CommandRejected].
	Processor string
	Kind      Kind
	Instance  string
	At        time.Time
}

// Source returns o, and makes each struct that embeds it an [Event].
func (o Origin) Source() Origin { return o }

// Started says that a processor runs here, even if it has nothing to do.
type Started struct {
	Origin
	// Restarted is true after a [Restart], and false when the app started or
	// took the processor over.
	Restarted bool
	// Settings are as in [Status].
	Settings map[string]string
}

// Processed says that a batch ran. There is no event for a recovery: it is the
// next Processed with Handled above zero.
type Processed struct {
	Origin
	// Read counts the items or events that the batch was given.
	Read     int
	Handled  int
	Failed   int
	Position dcb.Position
	Duration time.Duration
}

// ItemFailed says that an automation's handler failed on one item.
type ItemFailed struct {
	Origin
	Item string
	Err  error
}

// Failed says that a batch failed and made no progress.
type Failed struct {
	Origin
	Err                      error
	ConsecutiveFailedBatches int
	// FailedAt is the event that a policy or a read model is stalled on.
	FailedAt dcb.EventID
	// Delay is how long until the next try.
	Delay time.Duration
}

// Stopped says that a processor is down while its app is up.
type Stopped struct {
	Origin
	By     string
	Reason string
}

// Skipped says that a processor moved past an event without its effect.
type Skipped struct {
	Origin
	Event dcb.EventID
	// Rejection is the command's answer, or nil if an operator asked for the skip.
	Rejection error
}

// LeaseAcquired says that this instance now leads a processor.
type LeaseAcquired struct {
	Origin
	Token int64
}

// LeaseReleased says that it no longer does, by choice or not.
type LeaseReleased struct {
	Origin
}

// CommandRejected says that a command was refused by its own rules.
type CommandRejected struct {
	Origin
	Command string
	Actor   string
	Err     error
}
