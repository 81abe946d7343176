package feed

import (
	"context"
	"iter"
	"sync"

	"github.com/duly-go/duly/dcb"
)

// Pages yields the pages of a range, with at most limit matches in all (0 for no
// limit). An error is the last thing it yields. Each page after the first is read
// while the caller works on the one before.
func (s *Subscription) Pages(ctx context.Context, after, upTo dcb.Position, limit int) iter.Seq2[dcb.Page, error] {
	return func(yield func(dcb.Page, error) bool) {
		if after >= upTo {
			return
		}
		var ahead sync.WaitGroup
		defer ahead.Wait()
		page, err := s.Read(ctx, after, upTo, limit)
		for read := 0; ; ahead.Wait() {
			current, failure := page, err
			read += len(current.Records)
			covered := Covered(current, upTo)
			last := failure != nil || covered >= upTo || limit > 0 && read >= limit
			if !last {
				ahead.Go(func() { page, err = s.Read(ctx, covered, upTo, max(limit-read, 0)) })
			}
			if !yield(current, failure) || last {
				return
			}
		}
	}
}
