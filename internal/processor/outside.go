package processor

import (
	"context"

	"github.com/duly-go/duly/dcb"
)

// A CommitWatcher is a backend that wants to see commits to other databases too.
// The test harness is one, so that it can crash on either side of them.
type CommitWatcher interface {
	AroundCommit(ctx context.Context, processor string, commit func() error) error
}

// CommitOutside runs a processor's commit to a database other than the store.
func (r *Runtime) CommitOutside(ctx context.Context, processor string, commit func() error) error {
	if watcher, ok := dcb.As[CommitWatcher](r.Store); ok {
		return watcher.AroundCommit(ctx, processor, commit)
	}
	return commit()
}
