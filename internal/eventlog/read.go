package eventlog

import (
	"context"
	"slices"

	"github.com/duly-go/duly/dcb"
)

const (
	pageRecords = 1000
	pageBytes   = 4 << 20
)

// Read implements [dcb.Store].
func (l *Log) Read(ctx context.Context, request dcb.ReadRequest) (dcb.Page, error) {
	if err := request.Validate(); err != nil {
		return dcb.Page{}, err
	}
	if ctx.Done() != nil {
		request.Query = cloneQuery(request.Query)
	}
	return WithReader(ctx, l, func(c *Conn) (page dcb.Page, err error) {
		err = c.inSnapshot(func(head dcb.Position) error {
			page, err = c.readPage(request, head, func() error {
				if err := l.Admit(ctx); err != nil {
					return err
				}
				return c.renewSnapshot()
			})
			return err
		})
		return page, err
	})
}

// inSnapshot calls read in a read transaction, with the head as it is there.
func (c *Conn) inSnapshot(read func(head dcb.Position) error) error {
	if err := c.Exec("BEGIN"); err != nil {
		return err
	}
	head, err := c.refresh()
	if err == nil {
		err = read(head)
	}
	if err == nil {
		err = c.Exec("COMMIT")
	}
	if err != nil {
		c.rollback()
	}
	return err
}

// renewSnapshot keeps a long search from holding up checkpoints.
func (c *Conn) renewSnapshot() error {
	if err := c.Exec("COMMIT"); err != nil {
		return err
	}
	return c.Exec("BEGIN")
}

// readPage reads among the events up to head. A long search calls pause now and
// then with no cursor open, and ends with its error.
func (c *Conn) readPage(request dcb.ReadRequest, head dcb.Position, pause func() error) (dcb.Page, error) {
	if request.UpTo == 0 || request.UpTo > head {
		request.UpTo = head
	}
	if request.Limit == 0 || request.Limit > pageRecords {
		request.Limit = pageRecords
	}
	if request.After >= request.UpTo {
		return dcb.Page{}, nil
	}
	s, err := newSearch(c, request, pause)
	if err != nil {
		return dcb.Page{}, err
	}
	var page dcb.Page
	size, full := 0, false
	for batch := request.Limit; !full && !s.exhausted(); batch = min(2*batch, pageRecords) {
		candidates, err := s.next(batch)
		if err != nil {
			return dcb.Page{}, err
		}
		page.Records = slices.Grow(page.Records, min(len(candidates), request.Limit-len(page.Records)))
		err = c.visitRecords(candidates, func(record *dcb.Record, bytes int) bool {
			if s.exact || request.Query.Matches(record.Envelope) {
				page.Records = append(page.Records, *record)
				size += bytes
			}
			full = len(page.Records) == request.Limit || size >= pageBytes
			page.More = record.Position != candidates[len(candidates)-1]
			return !full
		})
		if err != nil {
			return dcb.Page{}, err
		}
	}
	if len(page.Records) == 0 {
		return dcb.Page{}, nil
	}
	page.More = page.More || !s.exhausted()
	return page, nil
}
