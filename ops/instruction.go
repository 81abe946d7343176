package ops

import (
	"errors"

	"github.com/duly-go/duly/dcb"
)

// ErrUnknownProcessor reports a name that no processor of the deployment has.
var ErrUnknownProcessor = errors.New("no such processor")

// An Action is what an [Instruction] asks for.
type Action string

const (
	// Stop parks a processor on every instance, once its running items are done.
	Stop Action = "stop"
	// Restart ends a stop, and ends a backoff or a RetryAfter early.
	Restart Action = "restart"
	// Skip passes over the event that a processor is stalled on, for good.
	Skip Action = "skip"
	// HandOver makes the holder give up the lease. If no other instance takes it
	// within three seconds, the holder stands for it again.
	HandOver Action = "hand-over"
	// Sweep makes an automation or a managed list look at its waiting items now.
	Sweep Action = "sweep"
	// Retry makes an abandoned or cancelled item of a managed list pending again.
	Retry Action = "retry"
	// RetryAll makes every abandoned item of a managed list pending again, or those
	// whose last error holds the text in Matching. It leaves cancelled items alone.
	RetryAll Action = "retry-all"
	// Cancel closes an open item of a managed list without another call. If a call
	// is running and brings an answer, the item is completed instead.
	Cancel Action = "cancel"
	// Rebuild folds a read model again from the start of the log.
	Rebuild Action = "rebuild"
)

// An Instruction tells a processor what to do. It is stored as an event of the
// system stream, so it reaches every instance and outlives a restart, and a
// fold over it is an audit trail.
type Instruction struct {
	Action    Action `json:"action"`
	Processor string `json:"processor"`
	// By says who gives the instruction. It is required.
	By string `json:"by"`
	// Reason says why. Stop, Skip and Cancel require it.
	Reason string `json:"reason,omitempty"`
	// Event is the event to Skip.
	Event dcb.EventID `json:"event,omitempty"`
	// Item is the item to Retry or Cancel.
	Item string `json:"item,omitempty"`
	// Matching is the text that RetryAll looks for in each item's last error.
	Matching string `json:"matching,omitempty"`
	// To is the instance that a HandOver prefers; empty leaves it to any other.
	To string `json:"to,omitempty"`
}

// Processor tags the system events that are about one processor.
const Processor dcb.Entity[string] = "x-processor"

// EventType returns the stored name of an instruction.
func (Instruction) EventType() string { return "duly.Instruction" }

// Stream returns the system stream.
func (Instruction) Stream() string { return dcb.SystemStream }

// Tags returns the tag of the processor.
func (i Instruction) Tags() []dcb.Tag { return []dcb.Tag{Processor.Tag(i.Processor)} }
