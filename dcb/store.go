package dcb

import (
	"context"

	"github.com/duly-go/duly/idempotency"
)

// A Store is an append-only log of records. All methods are safe for
// concurrent use and return when their context ends, or with [ErrClosed] once the
// store is closed. Payloads read back byte for byte and times to the nanosecond.
// A store changes nothing it is given, and what it returns is the caller's.
// Package storetest checks an implementation against this contract.
//
// Positions count from 1 and become visible in order, without gaps: whoever can
// see a position, through any handle on the store, can read every position below
// it. An append that is refused, cancelled or lost uses none up. Processors
// remember only the last position that they read, so they would never see an
// event that was committed later at a lower one.
//
// Read, Lookup, Bookmarks and Wait answer from the local copy of the log. Call
// Head first to make that copy current.
//
// A store that wraps another should have an Unwrap method: see [As].
type Store interface {
	Reader

	// Append carries out the requests in order, each atomically and each seeing
	// those before it. It stops at the first that fails, and returns the results
	// of those before it with that one's error. Whatever it returns is durable.
	// After an error that is [ErrOutcomeUnknown] the remaining requests may have
	// been stored; after any other they were not. The limits on an append count
	// for the whole call, and a call that [ValidateAppend] refuses stores nothing.
	Append(ctx context.Context, requests ...AppendRequest) ([]Result, error)

	// Head returns the newest position, 0 in an empty store. It accounts for
	// every write acknowledged anywhere before the call, and so do local reads
	// made after it.
	Head(ctx context.Context) (Position, error)

	// Wait blocks until the local copy holds a position above after, and returns
	// its newest. With a negative after it returns at once.
	Wait(ctx context.Context, after Position) (Position, error)

	// Lookup returns what the append with the given key stored, marked
	// duplicate, or the zero Result for an unknown key. A fingerprint that
	// contradicts the first one gives [idempotency.ErrKeyReused].
	Lookup(ctx context.Context, key string, fingerprint idempotency.Fingerprint) (Result, error)

	// Bookmarks returns every bookmark by name.
	Bookmarks(ctx context.Context) (map[string]Position, error)
}

// An AppendRequest is one atomic write. Its checks run in this order: Fence,
// Bookmark, Key, Condition. A request without events spends no key, but is
// checked like any other and moves its bookmark.
type AppendRequest struct {
	// Events need Type and Data. The store sets Position and Key, and fills in
	// an ID, Time, Stream or Version that is zero.
	Events []Record
	// Condition, if set, must hold or the request fails with [ErrConflict].
	Condition *Condition
	// Key, if set, is the text of an [idempotency.Key]. A repeat stores no
	// events, still moves the bookmark, and returns the first result.
	Key         string
	Fingerprint idempotency.Fingerprint
	// Bookmark, if set, moves in the same transaction as the events.
	Bookmark *BookmarkMove
	// Fence, if set, must be current or the request fails with [ErrFenced].
	Fence Fence
}

// A Condition holds while no event that matches Query stands after After. With
// After 0 none may exist at all. An After past the head is [ErrInvalid].
type Condition struct {
	Query Query
	After Position
}

// NoBookmark is the From of a [BookmarkMove] that creates its bookmark.
const NoBookmark Position = -1

// A BookmarkMove sets a named position to To if it stands at From, and
// otherwise fails its request with [ErrBookmarkMoved].
type BookmarkMove struct {
	Name     string
	From, To Position
}

// A Fence ties a write to one acquisition of a lease. It is current until the
// lease is acquired again. The zero Fence guards nothing.
type Fence struct {
	Lease string
	Token int64
}

// A Result is the outcome of an append or a command.
type Result struct {
	// Position is that of the last of Events. Without events it is the head that
	// the outcome was decided on.
	Position Position
	// Events are the stored events; on a duplicate, those of the first attempt.
	Events []Record
	// Duplicate says that the key was known and no event was stored.
	Duplicate bool
}
