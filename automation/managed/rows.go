package managed

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

const defaultRowsPerPage = 100

// A cursor stands first in memory and then in the log. The log is read back
// from where it ended at the first page, so that a row which is closed meanwhile
// is not listed again.
type cursor struct {
	// sequence is where the rows in memory go on, or 0 once those are through.
	sequence uint64
	upTo     dcb.Position
}

func (c cursor) String() string { return fmt.Sprintf("%d.%d", c.sequence, c.upTo) }

func parseCursor(text string, head dcb.Position) (c cursor, err error) {
	if text == "" {
		return cursor{sequence: 1, upTo: head}, nil
	}
	if _, err := fmt.Sscanf(text, "%d.%d", &c.sequence, &c.upTo); err != nil || c.upTo < 1 || c.String() != text {
		return c, fmt.Errorf("%w: cursor %.40q is not the Next of an earlier page", dcb.ErrInvalid, text)
	}
	c.upTo = min(c.upTo, head)
	return c, nil
}

func (r RowsRequest) check() error {
	statuses := []Status{Pending, Processing, Failed, Completed, Abandoned, Cancelled}
	switch {
	case r.Status != "" && !slices.Contains(statuses, r.Status):
		return fmt.Errorf("%w: no row has status %.40q: use one of %q", dcb.ErrInvalid, r.Status, statuses)
	case r.Limit < 0 || r.Limit > ops.MaxItemsPerPage:
		return fmt.Errorf("%w: a page holds 1 to %d rows, not %d", dcb.ErrInvalid, ops.MaxItemsPerPage, r.Limit)
	}
	return nil
}

func (l *projectedList[V]) row(ctx context.Context, id string) (Row[V], bool, error) {
	e, err := l.lookUp(ctx, id)
	if err != nil || e == nil {
		return Row[V]{}, false, err
	}
	return e.row(), true, nil
}

func (l *projectedList[V]) rows(ctx context.Context, request RowsRequest) (Page[V], error) {
	entries, next, err := l.page(ctx, request)
	page := Page[V]{Rows: make([]Row[V], len(entries)), Next: next}
	for i, e := range entries {
		page.Rows[i] = e.row()
	}
	return page, err
}

func (l *projectedList[V]) page(ctx context.Context, request RowsRequest) (entries []*entry[V], next string, err error) {
	if err := request.check(); err != nil {
		return nil, "", err
	}
	limit := cmp.Or(request.Limit, defaultRowsPerPage)
	b, head, err := l.current(ctx)
	if err != nil {
		return nil, "", err
	}
	at, err := parseCursor(request.Cursor, head)
	if err != nil || !b.started {
		return nil, "", err
	}
	if at.sequence > 0 && request.Status != Abandoned && request.Status != Cancelled {
		for sequence, e := range b.ordered.From(at.sequence) {
			if !e.wasCollected() || request.Status != "" && request.Status != e.status {
				continue
			}
			if len(entries) == limit {
				return entries, cursor{sequence, at.upTo}.String(), nil
			}
			entries = append(entries, e)
		}
	}
	room := limit - len(entries)
	closed, err := l.closedRows(ctx, &b, head, request.Status, at.upTo, room+1)
	if err != nil {
		return nil, "", err
	}
	if len(closed) > room {
		closed, next = closed[:room], cursor{upTo: closed[room].position}.String()
	}
	if err := l.restoreValues(ctx, closed...); err != nil {
		return nil, "", err
	}
	return append(entries, closed...), next, nil
}

// closedRows returns the newest count rows that the log holds up to a position,
// without their values. The state is the one at head.
func (l *projectedList[V]) closedRows(
	ctx context.Context, b *listState[V], head dcb.Position, status Status, upTo dcb.Position, count int,
) ([]*entry[V], error) {
	types := map[Status][]string{
		"": {itemCompleted, itemAbandoned}, Completed: {itemCompleted}, Abandoned: {itemAbandoned}, Cancelled: {itemAbandoned},
	}[status]
	request := dcb.ReadRequest{
		Query:    dcb.Query{systemEvents(ops.Processor.Tag(l.name), types...)},
		UpTo:     upTo,
		Backward: true,
		Limit:    count,
	}
	var rows []*entry[V]
	for more := len(types) > 0; more && len(rows) < count; {
		page, err := l.store.Read(ctx, request)
		if err != nil || len(page.Records) == 0 {
			return rows, err
		}
		closed, err := l.stillClosed(ctx, b, head, page.Records)
		if err != nil {
			return nil, err
		}
		rows = append(rows, slices.DeleteFunc(closed, func(e *entry[V]) bool { return status != "" && e.shownStatus() != status })...)
		request.UpTo, request.Limit = page.Records[len(page.Records)-1].Position-1, max(count, defaultRowsPerPage)
		more = page.More && request.UpTo > 0
	}
	return rows[:min(len(rows), count)], nil
}

// stillClosed decodes closings, and drops each abandonment that a retry or a
// resolve has overtaken.
func (l *projectedList[V]) stillClosed(
	ctx context.Context, b *listState[V], head dcb.Position, closings []dcb.Record,
) ([]*entry[V], error) {
	var (
		entries   []*entry[V]
		abandoned []string
	)
	for _, record := range closings {
		e, err := closedEntry[V](record)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
		if e.status == Abandoned {
			abandoned = append(abandoned, e.ref)
		}
	}
	last, err := l.lastClosings(ctx, abandoned, head)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries, func(e *entry[V]) bool {
		return e.status == Abandoned && (b.get(e.ref) != nil || last[e.ref].position != e.position)
	}), nil
}
