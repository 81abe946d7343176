// Package itemloop is the one loop under automations, managed lists and
// schedules: it picks due items from a list, starts calls for them, and settles
// how each ended.
//
// The core makes every decision, and has no clock, goroutine or store. The [Loop]
// around it reads the list, runs the core's batches and reports to the supervisor.
//
// The next item is picked like this:
//
//  1. The loop reads a view of the list, with what has changed (list.go).
//  2. An item with a due time gets a node in the index once it is due, or in strict
//     lanes at once. Those without one are read in order, as needed (index.go).
//  3. A lane puts its first node forward, unless the lane is running or held. Those
//     nodes, or all of them if there are no lanes, wait in the ready line (line.go).
//  4. If a worker is free, and no rate, RetryAfter or backoff forbids it, the core
//     claims the first node of that line, and for a batch those behind it (core.go).
//  5. When the batch has ended and the list has read its writes, each item is gone,
//     or goes back with a wait of its own (settle.go).
package itemloop

import (
	"reflect"
	"strconv"
	"time"

	"github.com/duly-go/duly/dcb"
)

// An ID identifies an item on its list.
type ID interface {
	~string | ~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64
}

// An Item has the fields of automation.Item, so that each converts to the other.
type Item[K ID, V any] struct {
	ID            K
	Value         V
	Event         dcb.EventID
	CorrelationID string
	Position      dcb.Position
	AddedAt       time.Time
	DueAt         time.Time
}

// IDText ignores a String method, since changing that must not change a key.
func IDText[K ID](id K) string {
	switch value := reflect.ValueOf(id); {
	case value.CanInt():
		return strconv.FormatInt(value.Int(), 10)
	case value.CanUint():
		return strconv.FormatUint(value.Uint(), 10)
	default:
		return value.String()
	}
}

// An Action is an automation.FailureAction.
type Action int

// The actions, in the order of their public twins.
const (
	RetryItem Action = iota
	Continue
	Stop
)

// maxRetryAfter keeps one odd answer from silencing a processor for days.
const maxRetryAfter = time.Hour

// A RetryAfter is the error by which a call asks all calls to wait. A Wait of 0
// asks for the backoff.
type RetryAfter struct {
	Wait time.Duration
	Err  error
}

// NewRetryAfter brings the wait within its limits.
func NewRetryAfter(wait time.Duration, err error) *RetryAfter {
	return &RetryAfter{Wait: min(max(wait, 0), maxRetryAfter), Err: err}
}

func (r *RetryAfter) Unwrap() error { return r.Err }

func (r *RetryAfter) Error() string {
	text := "retry after the backoff"
	if r.Wait > 0 {
		text = "retry after " + r.Wait.String()
	}
	if r.Err != nil {
		text += ": " + r.Err.Error()
	}
	return text
}
