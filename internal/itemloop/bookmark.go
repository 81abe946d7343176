package itemloop

import (
	"context"
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
)

// bookmarkInterval is how long a busy loop's bookmark may lag.
const bookmarkInterval = time.Second

// A bookmark records how far a loop has written. No call depends on it, since a
// step waits for the head, so it moves when the loop goes idle and otherwise only
// now and then.
type bookmark struct {
	name    string
	runtime *processor.Runtime

	position dcb.Position
	known    bool
	fence    dcb.Fence
	// lagsSince is zero while it is up to date.
	lagsSince time.Time
}

func (b *bookmark) load(ctx context.Context) (err error) {
	if !b.known {
		b.position, err = b.runtime.Bookmark(ctx, b.name)
		b.known = err == nil
	}
	return err
}

func (b *bookmark) lags(wrote dcb.Position) bool { return b.known && wrote > max(b.position, 0) }

// move stores the position if it is time to.
func (b *bookmark) move(ctx context.Context, input processor.StepInput, wrote dcb.Position, now time.Time, idle bool) error {
	b.fence = input.Fence
	if !b.lags(wrote) {
		return nil
	}
	if b.lagsSince.IsZero() {
		b.lagsSince = now
	}
	if !idle && now.Sub(b.lagsSince) < bookmarkInterval {
		return nil
	}
	b.lagsSince = time.Time{}
	return b.store(ctx, wrote)
}

// finish makes a last move. If that fails, the next holder's first write makes up for it.
func (b *bookmark) finish(ctx context.Context, wrote dcb.Position) {
	if b.lags(wrote) && ctx.Err() == nil {
		_ = b.store(ctx, wrote)
	}
}

func (b *bookmark) store(ctx context.Context, wrote dcb.Position) error {
	move := dcb.BookmarkMove{Name: b.name, From: b.position, To: wrote}
	if _, err := b.runtime.Store.Append(ctx, dcb.AppendRequest{Bookmark: &move, Fence: b.fence}); err != nil {
		b.known = false
		return fmt.Errorf("move the bookmark: %w", err)
	}
	b.position = wrote
	return nil
}
