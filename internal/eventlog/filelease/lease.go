package filelease

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/gofrs/flock"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
)

type lease struct {
	elector  *Elector
	files    files
	fence    dcb.Fence
	claim    *flock.Flock
	presence *flock.Flock
	lost     chan struct{}

	mu       sync.Mutex // keeps a report from landing after the release
	released bool
}

func (l *lease) Fence() dcb.Fence      { return l.fence }
func (l *lease) Lost() <-chan struct{} { return l.lost }

func (l *lease) Report(ctx context.Context, report []byte) error {
	if len(report) > leader.MaxReportBytes {
		return fmt.Errorf("%w: a report of %d bytes is over the limit of 64 KiB", dcb.ErrInvalid, len(report))
	}
	if err := l.elector.admit(ctx); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return fmt.Errorf("%w: lease %.80q was released", dcb.ErrFenced, l.fence.Lease)
	}
	draft := l.files.report() + ".new"
	if err := os.WriteFile(draft, report, fileMode); err != nil {
		return err
	}
	return os.Rename(draft, l.files.report())
}

func (l *lease) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return
	}
	l.released = true
	close(l.lost)
	if l.presence != nil {
		_ = l.presence.Unlock()
		_ = os.Remove(l.presence.Path())
	}
	// The claim's file stays: two candidates could otherwise lock two files of one name.
	_ = l.claim.Unlock()
	l.elector.forget(l)
}
