package managed

import (
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

// A Status says where an item stands.
type Status string

const (
	// Pending is an item that is collected, or retried by an operator, and not tried
	// yet, or whose last call was put off.
	Pending Status = "pending"
	// Processing is one whose command waits to be resolved, or that is being translated.
	Processing Status = "processing"
	// Failed is one whose last attempt failed. It will be taken up again.
	Failed Status = "failed"
	// Completed is one that is resolved or translated, for good.
	Completed Status = "completed"
	// Abandoned is one that is left alone unless an operator retries it.
	Abandoned Status = "abandoned"
	// Cancelled is one that an operator has closed. Its LastError says who and why.
	Cancelled Status = "cancelled"
)

// A Row is an item and what has become of it.
type Row[V any] struct {
	ID string
	// Value is what the mapping collected. It is shared, and must not be changed.
	Value  V
	Status Status
	// Event collected the item, and CorrelationID is that event's flow.
	Event         dcb.EventID
	CorrelationID string

	// AddedAt is the time of Event.
	AddedAt time.Time
	// ProcessedAt is when the latest attempt began.
	ProcessedAt time.Time
	CompletedAt time.Time
	// DueAt is when a failed or pending item is tried again, or a processing one times out.
	DueAt time.Time

	// Attempts counts those begun since the item was collected or retried.
	Attempts, MaxAttempts int
	// LastError stays after a later success.
	LastError string
	// Answered says that the outside call has succeeded and only its command is
	// outstanding. An abandoned row that is answered is parked for an operator.
	Answered bool
}

// String sums the row up, as in "failed, attempt 2 of 3: no route to host".
func (r Row[V]) String() string {
	text := string(r.Status)
	if r.Attempts > 0 {
		text += fmt.Sprintf(", attempt %d of %d", r.Attempts, r.MaxAttempts)
	}
	if r.Status == Failed || r.Status == Abandoned || r.Status == Cancelled {
		text += ": " + r.LastError
	}
	return text
}

// A RowsRequest asks for a page of a list.
type RowsRequest struct {
	// Status keeps only the rows that have it; empty keeps all.
	Status Status
	// Cursor is the Next of the page before; empty starts at the front.
	Cursor string
	// Limit is the size of the page, up to 1,000; 0 means 100.
	Limit int
}

// A Page is a part of a list.
type Page[V any] struct {
	Rows []Row[V]
	// Next is the cursor of the following page; empty on the last.
	Next string
}

// An Item is one piece of work, as a list's functions are given it.
type Item[V any] struct {
	ID string
	// Value is what the mapping collected. It is shared, and must not be changed.
	Value V
	// Key is for the outside system. It is the same in every attempt, on every
	// instance and after an operator's retry, and differs between lists.
	Key idempotency.Key
	// Attempt counts from 1.
	Attempt, MaxAttempts int
	// AddedAt is the time of the event that collected it, and Now the time by the
	// app's clock.
	AddedAt, Now time.Time
	Context      Context
}
