package ops

import (
	"context"

	"github.com/duly-go/duly/dcb"
)

// A Tracer is called before each piece of work, on its goroutine, and must be
// quick. The work runs under the context that it returns, and done is called at
// the end. It may fill in the work's CorrelationID if that is empty.
type Tracer func(ctx context.Context, work *Work) (_ context.Context, done func(WorkResult))

// Work is a command, an automation's item or a policy's reaction.
type Work struct {
	// Kind is that of the processor, or empty for a command.
	Kind Kind
	// Name is that of the processor or the command.
	Name string
	// Item is the id of the to-do item.
	Item          string
	CorrelationID string
	CausedBy      dcb.EventID
}

// A WorkResult is how a piece of [Work] ended.
type WorkResult struct {
	Err error
	// Events counts what the work stored or queued. A command run by an item or
	// a reaction is work of its own, and its events are counted there.
	Events int
	// Conflicts counts the attempts that another append got ahead of.
	Conflicts int
}
