// Package sqlite is the backend for one machine: the log is a SQLite file, and
// leases are file locks beside it. Several processes may share the file, which
// must be on a local disk. Building it needs cgo.
package sqlite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/internal/eventlog/filelease"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/ops"
)

// A Backend is a [dcb.Store] and a [leader.Elector] on one file.
type Backend struct {
	log     *eventlog.Log
	elector *filelease.Elector
	// readOnly and replica are set only through [File.OpenReadOnly].
	readOnly, replica bool
}

var (
	_ dcb.Store           = (*Backend)(nil)
	_ leader.Elector      = (*Backend)(nil)
	_ ops.StorageReporter = (*Backend)(nil)
	_ ops.Backuper        = (*Backend)(nil)
	_ ops.Verifier        = (*Backend)(nil)
	_ ops.Importer        = (*Backend)(nil)
)

var errReplica = errors.New("it belongs to a cluster node, and only the cluster may write there: " +
	"open its folder with cluster.Open, or make a copy for one machine with `duly backup`")

// Open opens the store at path, and creates it if the file is missing or empty.
// The folder must exist. A file that is not a Duly store, or that a newer
// version of Duly wrote, is refused and left untouched. The context has no hold
// on the backend once that is returned.
func Open(ctx context.Context, path string) (*Backend, error) {
	log, err := eventlog.Open(ctx, path, eventlog.Options{})
	if err != nil {
		return nil, err
	}
	backend, err := newBackend(ctx, log, false)
	if err != nil {
		return nil, fmt.Errorf("open store %q: %w", path, err)
	}
	return backend, nil
}

// newBackend closes the log if it fails.
func newBackend(ctx context.Context, log *eventlog.Log, readOnly bool) (*Backend, error) {
	replica, err := log.IsReplica(ctx)
	if err != nil || replica && !readOnly {
		return nil, errors.Join(cmp.Or(err, errReplica), log.Close())
	}
	return &Backend{log: log, elector: filelease.New(log), readOnly: readOnly, replica: replica}, nil
}

// IsReplica reports whether the file is a cluster node's, which only [File.OpenReadOnly] opens.
func (b *Backend) IsReplica() bool { return b.replica }

// Close gives up every lease, lets the write under way finish and closes the
// file. Waiting and later calls fail with [dcb.ErrClosed]. It may be called
// more than once.
func (b *Backend) Close() error {
	b.elector.Close()
	return b.log.Close()
}

// Append implements [dcb.Store]. Concurrent calls share one sync to disk.
func (b *Backend) Append(ctx context.Context, requests ...dcb.AppendRequest) ([]dcb.Result, error) {
	if b.readOnly {
		return nil, errReadOnly
	}
	return b.log.Append(ctx, requests...)
}

// Read implements [dcb.Store]. A page ends after 1,000 records or about 4 MiB.
func (b *Backend) Read(ctx context.Context, request dcb.ReadRequest) (dcb.Page, error) {
	return b.log.Read(ctx, request)
}

// Head implements [dcb.Store].
func (b *Backend) Head(ctx context.Context) (dcb.Position, error) { return b.log.Head(ctx) }

// Wait implements [dcb.Store]. It sees this backend's appends at once, and
// looks for those of other processes every 20 ms.
func (b *Backend) Wait(ctx context.Context, after dcb.Position) (dcb.Position, error) {
	return b.log.Wait(ctx, after)
}

// Lookup implements [dcb.Store].
func (b *Backend) Lookup(ctx context.Context, key string, fingerprint idempotency.Fingerprint) (dcb.Result, error) {
	return b.log.Lookup(ctx, key, fingerprint)
}

// Fingerprints returns, for each stored event, the fingerprint that was given
// with its append, if any. An export needs them, and a read does not return them.
func (b *Backend) Fingerprints(ctx context.Context, events []dcb.Record) ([]idempotency.Fingerprint, error) {
	byKey, err := b.log.Fingerprints(ctx, events)
	if err != nil {
		return nil, err
	}
	fingerprints := make([]idempotency.Fingerprint, len(events))
	for i := range events {
		fingerprints[i] = byKey[eventlog.KeyOfAppend(&events[i].Envelope)]
	}
	return fingerprints, nil
}

// Bookmarks implements [dcb.Store].
func (b *Backend) Bookmarks(ctx context.Context) (map[string]dcb.Position, error) {
	return b.log.Bookmarks(ctx)
}

// Acquire implements [leader.Elector]. A lease is free as soon as its holder's
// process ends, and a candidate looks for that every 25 ms.
func (b *Backend) Acquire(ctx context.Context, candidate leader.Candidate) (leader.Lease, error) {
	if b.readOnly {
		return nil, errReadOnly
	}
	return b.elector.Acquire(ctx, candidate)
}

// Holders implements [leader.Elector].
func (b *Backend) Holders(ctx context.Context) ([]leader.Holder, error) {
	if !b.replica {
		return b.elector.Holders(ctx)
	}
	// A cluster's leases are in the log, and are no file locks.
	leases, err := b.log.Leases(ctx)
	holders := make([]leader.Holder, len(leases))
	for i, lease := range leases {
		var grant eventlog.Grant
		_ = json.Unmarshal([]byte(lease.Holder), &grant) // a free lease has none
		holders[i] = leader.Holder{Lease: lease.Name, Instance: grant.Instance, Token: lease.Token}
	}
	return holders, err
}
