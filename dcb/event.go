package dcb

import (
	"encoding/json"
	"time"
)

// A Position is an event's place in the one order of the whole store. The
// first event is at 1, so 0 stands before everything.
type Position int64

// An EventID is a ULID. It identifies an event and orders nothing.
type EventID string

const (
	// DomainStream holds every event whose type names no other stream.
	DomainStream = "domain"
	// SystemStream holds what Duly itself records. Commands cannot write to it.
	SystemStream = "system"
)

// A Payload is the content of an event: a struct that encodes as JSON.
// EventType is its stored name, which must never change.
//
// A payload may also have any of these methods:
//
//	Tags() []dcb.Tag   // what the event is about
//	Stream() string    // a stream other than "domain", declared in duly.Config
//	EventVersion() int // the version of its shape; 1 without this method
//
// A type past version 1 reads its older shapes in a method on its pointer, and
// returns an error for a version that it does not know:
//
//	Upcast(version int, data []byte) error
//
// EventType, Stream and EventVersion are called on the zero value.
type Payload interface {
	EventType() string
}

// An Envelope is everything about a stored event but its payload.
type Envelope struct {
	Position Position  `json:"position"`
	ID       EventID   `json:"id"`
	Time     time.Time `json:"time"`
	Stream   string    `json:"stream"`
	Type     string    `json:"type"`
	Version  int       `json:"version"`
	// Tags are the event's own, followed by its tracing tags.
	Tags []Tag `json:"tags"`
	// Key is the idempotency key of the event's append, if it had one. The
	// events of an append of several read back as "<key>/1", "<key>/2" and so on.
	Key string `json:"key,omitempty"`
}

// A Record is an event as a [Store] sees it, with its payload encoded.
type Record struct {
	Envelope
	Data json.RawMessage `json:"data"`
}

// An Event is a stored event with its payload decoded.
type Event[E Payload] struct {
	Envelope
	Data E
}

// Enveloped is a [Record], an [Event] or a bare [Envelope].
type Enveloped interface {
	envelope() Envelope
}

func (e Envelope) envelope() Envelope { return e }
