package ops

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

// A Backuper is a backend that can copy itself. Find it with [dcb.As].
type Backuper interface {
	// BackupTo writes one moment of the store, with its keys and bookmarks, to a
	// new file while appends go on. The file is whole and synced, or else absent.
	// A path that exists is refused with [dcb.ErrRejected].
	BackupTo(ctx context.Context, path string, progress ProgressFunc) (Contents, error)
}

// A Verifier is a backend that can check what it has stored. Find it with [dcb.As].
type Verifier interface {
	// Verify changes nothing, and appends may go on. Damage is a [*DamageError].
	Verify(ctx context.Context, progress ProgressFunc) (Contents, error)
}

// An Importer is a backend that can take in exported events. Find it with [dcb.As].
type Importer interface {
	// Import appends the requests that the store lacks. It checks them all before
	// it stores any, and refuses one that is invalid or contradicts a known event
	// with a [*LineError]. After an interruption the same requests resume it. The
	// counts hold with an error too.
	Import(ctx context.Context, requests iter.Seq2[ImportRequest, error], progress ProgressFunc) (Imported, error)
}

// A ProgressFunc is told how far a long piece of work has come, by one goroutine
// at a time. The total is 0 if it is not known. It may be nil.
type ProgressFunc func(stage string, done, total int64)

// Contents sums up a store.
type Contents struct {
	Events    int64 `json:"events"`
	Keys      int64 `json:"keys"`
	Bookmarks int64 `json:"bookmarks"`
}

// A DamageError lists what a [Verifier] found wrong. It may stop at 100 problems.
type DamageError struct{ Problems []string }

// Error lists the problems, one a line.
func (e *DamageError) Error() string {
	return "the file is damaged:\n" + strings.Join(e.Problems, "\n")
}

// An ImportRequest is one append of an import: one event, or several under a key.
type ImportRequest struct {
	// Events, Key and Fingerprint are as in a [dcb.AppendRequest]. An event that
	// has a Key of its own is refused unless the request has one too.
	Events      []dcb.Record
	Key         string
	Fingerprint idempotency.Fingerprint
	// Lines says where each event stands in its source, for errors to point at.
	// Without it, the events are numbered from 1.
	Lines []int64
}

// Imported counts the events of an import.
type Imported struct {
	Stored int64 `json:"stored"`
	// Skipped were in the store already, or earlier in the source.
	Skipped int64 `json:"skipped"`
	// Anonymous counts those of Stored that had neither id nor key, and which
	// another import of the source would therefore store again.
	Anonymous int64 `json:"anonymous"`
}

// A LineError says why a line cannot be imported.
type LineError struct {
	Line int64
	Err  error
}

// Error names the line and the cause.
func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Unwrap returns [dcb.ErrInvalid] and the cause.
func (e *LineError) Unwrap() []error { return []error{dcb.ErrInvalid, e.Err} }
