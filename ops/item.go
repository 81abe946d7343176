package ops

import (
	"encoding/json"
	"time"

	"github.com/duly-go/duly/dcb"
)

// MaxItemsPerPage limits [ItemsRequest.Limit].
const MaxItemsPerPage = 1000

// An ItemsRequest asks for a page of a processor's to-do list.
type ItemsRequest struct {
	// Processor names the automation or the managed list.
	Processor string
	// Status keeps only the items that have it; empty keeps all.
	Status string
	// Cursor is the Next of the page before; empty starts at the front.
	Cursor string
	// Limit is the size of the page; 0 means 100.
	Limit int
}

// An ItemsPage is a part of a to-do list.
type ItemsPage struct {
	Items []Item `json:"items"`
	// Next is the cursor of the following page; empty on the last.
	Next string `json:"next,omitempty"`
	// Partial says that only the front of the list can be seen from here.
	Partial bool `json:"partial,omitempty"`
}

// An Item is a to-do item as an operator sees it.
type Item struct {
	ID string `json:"id"`
	// Status is "due" or "deferred" on an automation's list, and the row's
	// status on a managed one.
	Status string          `json:"status"`
	Value  json.RawMessage `json:"value,omitempty"`
	// Event put the item on the list.
	Event         dcb.EventID `json:"event,omitempty"`
	CorrelationID string      `json:"correlationId,omitempty"`
	AddedAt       time.Time   `json:"addedAt,omitzero"`
	DueAt         time.Time   `json:"dueAt,omitzero"`

	// Only a managed list keeps the rest.
	ProcessedAt time.Time `json:"processedAt,omitzero"`
	CompletedAt time.Time `json:"completedAt,omitzero"`
	Attempts    int       `json:"attempts,omitempty"`
	MaxAttempts int       `json:"maxAttempts,omitempty"`
	LastError   string    `json:"lastError,omitempty"`
}
