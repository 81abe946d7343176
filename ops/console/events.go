package console

import (
	"cmp"
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
)

const (
	defaultEventsPerPage = 100
	maxPageBytes         = 4 << 20
	followWait           = 5 * time.Second

	// A filter that no index serves would read the whole log. So a search reads a
	// window of positions at a time, and answers with what it has after searchBudget.
	searchBudget           = 80 * time.Millisecond
	firstWindow, maxWindow = 512, 8192
)

func (c *console) events(ctx context.Context, r request) (consoleapi.EventsPage, error) {
	wanted, err := consoleapi.ParseEventsRequest(r.URL.RawQuery)
	if err != nil {
		return consoleapi.EventsPage{}, err
	}
	if wanted.Wait {
		patience, cancel := context.WithTimeout(ctx, followWait)
		_, _ = c.runtime.Store.Wait(patience, wanted.After) // a fault of the store recurs below
		cancel()
	}
	head, err := c.localHead(ctx)
	if err != nil {
		return consoleapi.EventsPage{}, err
	}
	wanted.UpTo = min(cmp.Or(wanted.UpTo, head), head)
	wanted.Limit = cmp.Or(wanted.Limit, defaultEventsPerPage)

	s := search{rest: wanted, found: []dcb.Record{}}
	if err := s.run(ctx, c.runtime.Store); err != nil {
		return consoleapi.EventsPage{}, err
	}
	page := consoleapi.EventsPage{Events: s.found, More: s.more(), Next: s.rest.After, Head: head}
	if wanted.Backward {
		page.Next = s.rest.UpTo
	}
	return page, nil
}

// A search narrows its request's range, which is closed, as it reads.
type search struct {
	rest  consoleapi.EventsRequest
	found []dcb.Record
	bytes int
}

func (s *search) more() bool { return s.rest.After < s.rest.UpTo }

func (s *search) run(ctx context.Context, store dcb.Reader) error {
	start, window := time.Now(), dcb.Position(firstWindow)
	for s.more() && len(s.found) < s.rest.Limit && s.bytes < maxPageBytes && time.Since(start) < searchBudget {
		began := time.Now()
		if err := s.step(ctx, store, window); err != nil {
			return err
		}
		if time.Since(began) < searchBudget/4 {
			window = min(2*window, maxWindow)
		}
	}
	return nil
}

func (s *search) step(ctx context.Context, store dcb.Reader, window dcb.Position) error {
	read := s.rest.ReadRequest
	if read.Backward {
		read.After = max(read.After, read.UpTo-window)
	} else {
		read.UpTo = min(read.UpTo, read.After+window)
	}
	read.Limit -= len(s.found)
	if s.rest.ID != "" {
		read.Limit = 0
	}
	page, err := store.Read(ctx, read)
	if err != nil {
		return err
	}
	if count := len(page.Records); page.More && count > 0 {
		last := page.Records[count-1].Position
		read.After, read.UpTo = last-1, last
	}
	for _, record := range page.Records {
		if s.rest.ID == "" || s.rest.ID == record.ID {
			s.found, s.bytes = append(s.found, record), s.bytes+len(record.Data)
		}
	}
	if s.rest.ID != "" && len(s.found) > 0 {
		read = s.rest.ReadRequest // an id is unique, so the whole range is settled
	}
	if read.Backward {
		s.rest.UpTo = read.After
	} else {
		s.rest.After = read.UpTo
	}
	return nil
}
