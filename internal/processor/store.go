package processor

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
)

// storeDeadline turns a hung disk into a failure that a status can show.
const storeDeadline = 30 * time.Second

// deadlineStore bounds the calls that wait for the disk or for peers.
type deadlineStore struct {
	dcb.Store
	// appended is raised to the position of each result, for [Runtime.Seen].
	appended *atomic.Int64
}

func (s deadlineStore) Unwrap() dcb.Store { return s.Store }

func (s deadlineStore) Append(ctx context.Context, requests ...dcb.AppendRequest) ([]dcb.Result, error) {
	bounded, cancel := context.WithTimeout(ctx, storeDeadline)
	defer cancel()
	results, err := s.Store.Append(bounded, requests...)
	for _, result := range results {
		for known := s.appended.Load(); known < int64(result.Position); known = s.appended.Load() {
			s.appended.CompareAndSwap(known, int64(result.Position))
		}
	}
	return results, explainDeadline(ctx, err)
}

func (s deadlineStore) Head(ctx context.Context) (dcb.Position, error) {
	bounded, cancel := context.WithTimeout(ctx, storeDeadline)
	defer cancel()
	head, err := s.Store.Head(bounded)
	return head, explainDeadline(ctx, err)
}

// Wait is bounded when it only asks for the local head, as each step of a read model does.
func (s deadlineStore) Wait(ctx context.Context, after dcb.Position) (dcb.Position, error) {
	if after >= 0 {
		return s.Store.Wait(ctx, after)
	}
	bounded, cancel := context.WithTimeout(ctx, storeDeadline)
	defer cancel()
	head, err := s.Store.Wait(bounded, after)
	return head, explainDeadline(ctx, err)
}

func explainDeadline(caller context.Context, err error) error {
	if errors.Is(err, context.DeadlineExceeded) && caller.Err() == nil && !errors.Is(err, dcb.ErrOutcomeUnknown) {
		return fmt.Errorf("%w: no answer within %s: %w", dcb.ErrUnavailable, storeDeadline, err)
	}
	return err
}

// Bookmark reads a bookmark from the local copy, or returns [dcb.NoBookmark].
func (r *Runtime) Bookmark(ctx context.Context, name string) (dcb.Position, error) {
	bookmarks, err := r.Store.Bookmarks(ctx)
	if err != nil {
		return dcb.NoBookmark, fmt.Errorf("read bookmark %q: %w", name, err)
	}
	if position, ok := bookmarks[name]; ok {
		return position, nil
	}
	return dcb.NoBookmark, nil
}

// CreateBookmark sets a bookmark to the head, or to 0, unless it exists. Of
// several instances that try at once, one decides for all.
func (r *Runtime) CreateBookmark(ctx context.Context, name string, atHead bool) error {
	if position, err := r.Bookmark(ctx, name); err != nil || position != dcb.NoBookmark {
		return err
	}
	move := dcb.BookmarkMove{Name: name, From: dcb.NoBookmark}
	if atHead {
		head, err := r.Store.Head(ctx)
		if err != nil {
			return err
		}
		move.To = head
	}
	_, err := r.Store.Append(ctx, dcb.AppendRequest{Bookmark: &move})
	if errors.Is(err, dcb.ErrBookmarkMoved) {
		_, err = r.Store.Head(ctx) // so that the local copy shows the winner's
	}
	return err
}
