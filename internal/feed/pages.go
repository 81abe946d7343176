package feed

import (
	"context"
	"iter"
	"slices"

	"github.com/duly-go/duly/dcb"
)

// readsAhead is two because reading a page takes about twice as long as folding it.
const readsAhead = 2

// Pages yields the pages of a range, with at most limit matches in all (0 for no
// limit). An error is the last thing it yields. The pages after the first are read
// while the caller works.
func (s *Subscription) Pages(ctx context.Context, after, upTo dcb.Position, limit int) iter.Seq2[dcb.Page, error] {
	return func(yield func(dcb.Page, error) bool) {
		if after >= upTo {
			return
		}
		page, err := s.Read(ctx, after, upTo, limit)
		covered := Covered(page, upTo)
		ahead := lookahead{subscription: s, from: covered, upTo: upTo, span: covered - after, pageSize: len(page.Records)}
		defer ahead.wait()
		for left := limit; ; page, err = ahead.next(ctx) {
			if limit > 0 && len(page.Records) > left {
				page = dcb.Page{Records: page.Records[:left], More: true}
			}
			left -= len(page.Records)
			last := err != nil || Covered(page, upTo) >= upTo || limit > 0 && left == 0
			if !last {
				ahead.fill(ctx, limit > 0 && left <= ahead.pageSize)
			}
			if !yield(page, err) || last {
				return
			}
		}
	}
}

// A lookahead cuts a range into stretches that should hold about a page each, so
// that it can read several at once.
type lookahead struct {
	subscription *Subscription
	// reads are adjacent, and end at from.
	reads      []*stretch
	from, upTo dcb.Position
	span       dcb.Position
	pageSize   int
}

type stretch struct {
	after, upTo dcb.Position
	done        chan struct{}
	page        dcb.Page
	err         error
}

func (l *lookahead) read(ctx context.Context, after, upTo dcb.Position) *stretch {
	s := &stretch{after: after, upTo: upTo, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		s.page, s.err = l.subscription.Read(ctx, after, upTo, 0)
	}()
	return s
}

func (l *lookahead) fill(ctx context.Context, oneIsEnough bool) {
	for l.from < l.upTo && (len(l.reads) == 0 || len(l.reads) < readsAhead && !oneIsEnough) {
		end := l.from + min(l.span, l.upTo-l.from)
		l.reads, l.from = append(l.reads, l.read(ctx, l.from, end)), end
	}
}

// next returns a page as a read of the whole range could: empty only at its end.
func (l *lookahead) next(ctx context.Context) (dcb.Page, error) {
	for ; ; l.fill(ctx, false) {
		s := l.reads[0]
		<-s.done
		if s.err != nil {
			return dcb.Page{}, s.err
		}
		covered := Covered(s.page, s.upTo)
		if covered < s.upTo {
			l.reads[0], l.span = l.read(ctx, covered, s.upTo), covered-s.after
		} else {
			l.reads = slices.Delete(l.reads, 0, 1)
		}
		if covered == s.upTo && len(s.page.Records) <= l.pageSize/2 {
			l.span = min(2*l.span, l.upTo) // so that a sparse part takes few reads
		}
		if len(s.page.Records) > 0 || covered == l.upTo {
			return dcb.Page{Records: s.page.Records, More: covered < l.upTo}, nil
		}
	}
}

func (l *lookahead) wait() {
	for _, s := range l.reads {
		<-s.done
	}
}
