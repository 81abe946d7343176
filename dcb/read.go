package dcb

import (
	"context"
	"iter"
)

// A Reader reads the log a page at a time. A [Store] is one, and so is an app.
type Reader interface {
	// Read returns the first matching events. It may return fewer than the limit
	// to bound its memory, but never none while one matches. No cursor stays open.
	Read(ctx context.Context, request ReadRequest) (Page, error)
}

// A ReadRequest selects the events that match Query and stand in the range
// After < position <= UpTo.
type ReadRequest struct {
	Query Query
	After Position
	// UpTo is the end of the range; 0 leaves it open.
	UpTo Position
	// Backward reads the range newest first.
	Backward bool
	// Limit is the most events wanted; 0 sets none.
	Limit int
}

// A Page is a part of what a [ReadRequest] selects.
type Page struct {
	Records []Record
	// More is false if the range holds no match beyond Records. It may be true
	// although the next page turns out empty.
	More bool
}

// ReadAll yields all that the request selects, page after page. An error is
// the last thing it yields. The loop may be slow, write, or end early.
func ReadAll(ctx context.Context, reader Reader, request ReadRequest) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for rest, more := request, true; more; {
			page, err := reader.Read(ctx, rest)
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range page.Records {
				if !yield(record, nil) {
					return
				}
			}
			rest, more = rest.beyond(page)
		}
	}
}

// beyond returns the request for what follows page, if anything can.
func (r ReadRequest) beyond(page Page) (ReadRequest, bool) {
	count := len(page.Records)
	if !page.More || count == 0 || count == r.Limit {
		return r, false
	}
	if r.Limit > 0 {
		r.Limit -= count
	}
	last := page.Records[count-1].Position
	if r.Backward {
		r.UpTo = last - 1
		return r, r.UpTo > r.After
	}
	r.After = last
	return r, true
}
