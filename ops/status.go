// Package ops is the plain data by which an app is watched and operated:
// statuses, lifecycle events, to-do items and operator instructions.
package ops

import (
	"time"

	"github.com/duly-go/duly/dcb"
)

// A Kind says what sort of processor something is.
type Kind string

// The kinds of processor.
const (
	Automation  Kind = "automation"
	ManagedList Kind = "managed-list"
	Policy      Kind = "policy"
	ReadModel   Kind = "read-model"
)

// A State sums up a processor in a word.
type State string

const (
	// StateRunning is a processor that works or waits for work.
	StateRunning State = "running"
	// StateFailing is one whose last batch failed without progress. It retries.
	StateFailing State = "failing"
	// StateStopped is one that waits for a [Restart].
	StateStopped State = "stopped"
	// StateUnassigned is one that no instance runs at the moment.
	StateUnassigned State = "unassigned"
)

// A Status describes one processor. Its counters are those of the instance that
// runs it, since that instance started; other instances see them a moment later.
type Status struct {
	Name  string `json:"name"`
	Kind  Kind   `json:"kind"`
	State State  `json:"state"`
	// Settings are the choices it was declared with, such as a policy's start.
	Settings map[string]string `json:"settings,omitempty"`
	// Instructions are the actions that it takes.
	Instructions []Action `json:"instructions"`

	// Leased is true if one instance at a time runs it, and false if all do.
	Leased bool `json:"leased"`
	// Holder is the instance that runs it.
	Holder string `json:"holder,omitempty"`
	// Leader is true if that is the instance that was asked.
	Leader bool `json:"leader"`

	// Position is how far it has read the log, and Lag how far that is from the head.
	Position dcb.Position `json:"position"`
	Lag      int64        `json:"lag"`
	// Backlog counts the items on its to-do list, due or not.
	Backlog int `json:"backlog"`
	// BacklogSince is when its oldest due item, or unread event, began to wait.
	BacklogSince time.Time `json:"backlogSince,omitzero"`

	// ItemsHandled and ItemsFailed count attempts at items or events.
	ItemsHandled int64 `json:"itemsHandled"`
	ItemsFailed  int64 `json:"itemsFailed"`
	// ItemsStuck counts the items that are still due after failing or being
	// handled, and are set aside so that the others can pass.
	ItemsStuck int `json:"itemsStuck"`
	// ItemsAbandoned counts the items of a managed list that wait for a [Retry].
	// Cancelled ones are not among them.
	ItemsAbandoned int `json:"itemsAbandoned"`
	// CallsInFlight counts the calls that have begun and not returned.
	CallsInFlight int `json:"callsInFlight"`
	// CallsOverdue counts those among them that run on although they were cancelled.
	CallsOverdue int `json:"callsOverdue"`
	// OldestCall is set while any call is in flight.
	OldestCall *Call `json:"oldestCall,omitempty"`
	// Waiting is set while an item is due and a worker is free, yet no call begins.
	Waiting *Wait `json:"waiting,omitempty"`
	// ConsecutiveFailedBatches counts the failed rounds since the last progress.
	ConsecutiveFailedBatches int `json:"consecutiveFailedBatches"`
	// LastFailure stays after a recovery.
	LastFailure *Failure `json:"lastFailure,omitempty"`
	// StalledOn is the event that it cannot get past, which a [Skip] may name.
	StalledOn dcb.EventID `json:"stalledOn,omitempty"`
	// StoppedBy is set while it is stopped.
	StoppedBy *Stoppage `json:"stoppedBy,omitempty"`
}

// A Call is one item in the hands of a handler.
type Call struct {
	Item  string    `json:"item"`
	Since time.Time `json:"since"`
}

// A Wait says why a processor begins no call.
type Wait struct {
	Reason WaitReason `json:"reason"`
	// Until is when the next call may begin. It is zero while that depends on how
	// a running call ends.
	Until time.Time `json:"until,omitzero"`
}

// A WaitReason is what holds a processor's next call back.
type WaitReason string

const (
	// WaitRate is the processor's own rate limit.
	WaitRate WaitReason = "rate"
	// WaitRetryAfter is a pause that the other system has asked for.
	WaitRetryAfter WaitReason = "retry-after"
	// WaitBackoff is the delay after a failure.
	WaitBackoff WaitReason = "backoff"
)

// A Failure is an error that a processor met.
type Failure struct {
	Error string    `json:"error"`
	At    time.Time `json:"at"`
	// Item or Event is what it was working on, if anything.
	Item  string      `json:"item,omitempty"`
	Event dcb.EventID `json:"event,omitempty"`
}

// A Stoppage says who stopped a processor and why. One that stopped itself
// gives its own name.
type Stoppage struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// A PanicError is a panic in a handler, a fold or a policy's command, which
// Duly treats as that work's failure.
type PanicError struct {
	Message string
	Stack   string
}

// Error returns the panic's message, without the stack.
func (e *PanicError) Error() string { return "panic: " + e.Message }
