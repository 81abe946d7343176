// Package leader is the contract by which a backend lets one instance of a
// deployment at a time run each processor. Applications do not call it.
package leader

import (
	"context"

	"github.com/duly-go/duly/dcb"
)

// MaxReportBytes limits what [Lease.Report] takes.
const MaxReportBytes = 64 << 10

// An Elector grants named leases. It is safe for concurrent use.
type Elector interface {
	// Acquire stands as a candidate until the lease is granted or ctx ends. The
	// context has no hold on the lease once that is returned.
	Acquire(ctx context.Context, candidate Candidate) (Lease, error)

	// Holders describes every lease that was ever granted, sorted by name. It
	// answers from what this instance knows, so it needs no quorum.
	Holders(ctx context.Context) ([]Holder, error)
}

// A Candidate asks for a lease.
type Candidate struct {
	// Lease is the name of the lease, which is that of its processor.
	Lease string
	// Instance names who asks.
	Instance string
	// Spread asks a backend of several machines to share this lease and the
	// others so marked evenly among them.
	Spread bool
}

// A Lease is one acquisition. It fences writes to the store; calls to other
// systems can overlap with the next holder's, and rely on their keys.
type Lease interface {
	// Fence goes with every write made under the lease. Its token is higher than
	// that of any earlier acquisition.
	Fence() dcb.Fence

	// Lost is closed once the holder must stop: the lease was released or taken,
	// the backend was closed, or the holder is cut off from its peers.
	Lost() <-chan struct{}

	// Report replaces the note that other instances see in [Holder.Report]. It is
	// not part of the log and need not be durable.
	Report(ctx context.Context, report []byte) error

	// Release frees the lease for the next candidate. It returns promptly even if
	// the backend is unreachable, and may be called more than once.
	Release()
}

// A Holder is the state of one lease.
type Holder struct {
	Lease string
	// Instance is empty while nobody holds the lease.
	Instance string
	Token    int64
	// Report is the newest one known, which may be an earlier holder's.
	Report []byte
}
