// Package filelease grants leases among the processes that share a store file.
//
// A lease is a lock on a file in a folder beside the store, so the operating
// system frees it when its holder dies. Each grant raises the lease's token in
// the store, which is what fences writes. The holder also locks a second file,
// named after its token: [Elector.Holders] probes that one, so that looking
// never takes the lease from a candidate.
package filelease

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/internal/eventlog/poll"
	"github.com/duly-go/duly/leader"
)

const (
	candidateInterval = 25 * time.Millisecond
	probeInterval     = time.Millisecond
)

// claimPoller checks the claim of every waiting candidate of the process.
var claimPoller = poll.New(candidateInterval)

// An Elector is the [leader.Elector] of one open store.
type Elector struct {
	// These never change.
	log    *eventlog.Log
	folder string       // holds the files of every lease
	poller *poll.Poller // checks the claims that candidates wait for

	// mu guards held, the closing of closing, and additions to working.
	mu      sync.Mutex
	closing chan struct{}
	working sync.WaitGroup      // calls on the disk, which Close waits for
	held    map[*lease]struct{} // nil once closed
}

// New returns an elector for the log. Close it before the log.
func New(log *eventlog.Log) *Elector {
	return &Elector{
		log: log, folder: log.Path() + "-leases", poller: claimPoller.OnThisClock(),
		closing: make(chan struct{}), held: map[*lease]struct{}{},
	}
}

// Acquire implements [leader.Elector].
func (e *Elector) Acquire(ctx context.Context, candidate leader.Candidate) (leader.Lease, error) {
	if err := check(candidate); err != nil {
		return nil, err
	}
	files := e.filesOf(candidate.Lease)
	l := &lease{elector: e, files: files, claim: newLock(files.claim()), lost: make(chan struct{})}
	if err := e.take(ctx, l, candidate); err != nil {
		l.Release()
		return nil, fmt.Errorf("acquire lease %.80q: %w", candidate.Lease, err)
	}
	return l, nil
}

func check(candidate leader.Candidate) error {
	if candidate.Lease == "" || candidate.Instance == "" {
		return fmt.Errorf("%w: a candidate needs the name of its lease and of its instance", dcb.ErrInvalid)
	}
	return dcb.ValidateAppend(dcb.AppendRequest{Fence: dcb.Fence{Lease: candidate.Lease}})
}

func (e *Elector) take(ctx context.Context, l *lease, candidate leader.Candidate) error {
	if err := e.lock(ctx, l.claim, func() { e.awaitClaim(ctx, l.files.claim()) }); err != nil {
		return err
	}
	var fence dcb.Fence
	err := e.log.Write(ctx, func(tx *eventlog.Tx) (err error) {
		fence, err = tx.Grant(candidate.Lease, candidate.Instance)
		return err
	})
	if err != nil {
		return err
	}
	l.fence, l.presence = fence, newLock(l.files.presence(fence.Token))
	l.files.clearAfter(fence.Token - 1)
	if err := e.lock(ctx, l.presence, func() { time.Sleep(probeInterval) }); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.held == nil {
		return dcb.ErrClosed
	}
	e.held[l] = struct{}{}
	return nil
}

// lock calls wait between its tries, since a blocking lock could not be cancelled.
func (e *Elector) lock(ctx context.Context, lock *flock.Flock, wait func()) error {
	for {
		if err := e.admit(ctx); err != nil {
			return err
		}
		locked, err := lock.TryLock()
		if errors.Is(err, os.ErrNotExist) {
			err = os.Mkdir(e.folder, folderMode)
			if err == nil || errors.Is(err, os.ErrExist) {
				locked, err = lock.TryLock()
			}
		}
		if err != nil {
			return fmt.Errorf("%w: the folder beside the store must be writable and on a local disk (%w)", dcb.ErrUnavailable, err)
		}
		if locked {
			return nil
		}
		wait()
	}
}

// awaitClaim returns when the claim is worth another try, or the candidate must
// give up. It keeps the file open, so that each check is one system call.
func (e *Elector) awaitClaim(ctx context.Context, path string) {
	check := func() bool { return true } // the next try creates the file, or reports the error
	if claim, err := os.Open(path); err == nil {
		defer claim.Close()
		fd := claim.Fd()
		check = func() bool { return looksFree(fd) }
	}
	e.poller.Await(ctx, e.closing, check)
}

func (e *Elector) admit(ctx context.Context) error {
	select {
	case <-e.closing:
		return dcb.ErrClosed
	default:
		return ctx.Err()
	}
}

// Holders implements [leader.Elector].
func (e *Elector) Holders(ctx context.Context) ([]leader.Holder, error) {
	leases, err := e.log.Leases(ctx)
	if err != nil {
		return nil, err
	}
	holders := make([]leader.Holder, len(leases))
	err = e.onDisk(ctx, func() (err error) {
		for i, granted := range leases {
			if holders[i], err = e.filesOf(granted.Name).describe(granted); err != nil {
				return fmt.Errorf("lease %.80q: %w", granted.Name, err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return holders, nil
}

// onDisk waits for work until ctx ends, after which a hung disk holds up only Close.
func (e *Elector) onDisk(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	e.mu.Lock()
	err := e.admit(ctx)
	if err == nil {
		e.working.Go(func() { done <- work() })
	}
	e.mu.Unlock()
	if err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close releases every lease and turns away every candidate.
func (e *Elector) Close() {
	e.mu.Lock()
	held := e.held
	if held != nil {
		e.held = nil
		close(e.closing)
	}
	e.mu.Unlock()
	for l := range held {
		l.Release()
	}
	e.working.Wait()
}

func (e *Elector) forget(l *lease) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.held, l)
}
