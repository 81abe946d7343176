package filelease

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/gofrs/flock"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
)

type lease struct {
	// These do not change once Acquire has returned.
	elector  *Elector
	files    files
	fence    dcb.Fence
	claim    *flock.Flock // the lock that candidates compete for
	presence *flock.Flock // the lock that shows observers a living holder

	reporting sync.Mutex // lets one report be written at a time

	release sync.Once
	lost    chan struct{} // closed under release
}

func (l *lease) Fence() dcb.Fence      { return l.fence }
func (l *lease) Lost() <-chan struct{} { return l.lost }

func (l *lease) Report(ctx context.Context, report []byte) error {
	if len(report) > leader.MaxReportBytes {
		return fmt.Errorf("%w: a report of %d bytes is over the limit of 64 KiB", dcb.ErrInvalid, len(report))
	}
	report = bytes.Clone(report)
	return l.elector.onDisk(ctx, func() error {
		l.reporting.Lock()
		defer l.reporting.Unlock()
		select {
		case <-l.lost:
			return fmt.Errorf("%w: lease %.80q was released", dcb.ErrFenced, l.fence.Lease)
		default:
			return l.files.replaceReport(l.fence.Token, report)
		}
	})
}

// Release leaves the claim's file in place: two candidates could otherwise lock
// two files of one name.
func (l *lease) Release() {
	l.release.Do(func() {
		close(l.lost)
		if l.presence != nil {
			_ = l.presence.Unlock()
		}
		_ = l.claim.Unlock()
		l.elector.forget(l)
	})
}
