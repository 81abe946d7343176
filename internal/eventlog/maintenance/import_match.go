package maintenance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/ops"
)

// A positionNamer names a position for whoever must mend the file.
type positionNamer func(dcb.Position) string

func inStore(position dcb.Position) string {
	return fmt.Sprintf("the stored event at position %d", position)
}

// holds reports whether the request is here already. If its key or one of its
// ids stands for something else, the error is a [*ops.LineError].
func holds(c *eventlog.Conn, request *ops.ImportRequest, where positionNamer) (bool, error) {
	if request.Key != "" {
		if known, err := holdsKey(c, request, where); known || err != nil {
			return known, err
		}
	}
	for i := range request.Events {
		event := &request.Events[i]
		if event.ID == "" {
			continue
		}
		position, err := c.PositionOf(ulid.MustParseStrict(string(event.ID)))
		if err != nil {
			return false, err
		} else if position == 0 {
			continue
		}
		found, err := c.RecordsBetween(position, position)
		if err != nil {
			return false, err
		} else if len(found) == 0 {
			return false, eventlog.ErrDamaged
		}
		field := difference(event, &found[0])
		if request.Key != "" || found[0].Key != "" {
			field = cmp.Or(field, "key")
		}
		if field != "" {
			return false, &ops.LineError{Line: request.Lines[i], Err: fmt.Errorf(
				"id %s is taken by %s, which differs in %q: remove the line, or give it a new id",
				event.ID, where(position), field)}
		}
		return true, nil
	}
	return false, nil
}

func holdsKey(c *eventlog.Conn, request *ops.ImportRequest, where positionNamer) (bool, error) {
	var first, last dcb.Position
	contradicted := false
	err := c.Query("SELECT first, last, fingerprint FROM keys WHERE key = +?", func(r eventlog.Row) bool {
		first, last = dcb.Position(r.Integer(0)), dcb.Position(r.Integer(1))
		contradicted = r.Text(2) != "" && request.Fingerprint != "" && r.Text(2) != string(request.Fingerprint)
		return false
	}, request.Key)
	if err != nil || last == 0 {
		return false, err
	}
	found, err := c.RecordsBetween(first, last)
	if err != nil {
		return false, err
	}
	taken := func(i int, how string) error {
		return &ops.LineError{Line: request.Lines[i], Err: fmt.Errorf("key %.80q is taken by %s, %s: remove the line, or give it a new key",
			request.Key, where(first+dcb.Position(i)), how)}
	}
	if len(found) != len(request.Events) {
		return false, taken(0, fmt.Sprintf("in an append of %d where this has %d", len(found), len(request.Events)))
	}
	for i := range found {
		if field := difference(&request.Events[i], &found[i]); field != "" {
			return false, taken(i, fmt.Sprintf("which differs in %q", field))
		}
	}
	if contradicted {
		return false, taken(0, `which differs in "fingerprint"`)
	}
	return true, nil
}

// difference names a field in which a line disagrees with a known event. An id
// or a time that the line leaves out agrees with any.
func difference(line, known *dcb.Record) string {
	switch {
	case line.Type != known.Type:
		return "type"
	case !slices.Equal(line.Tags, known.Tags):
		return "tags"
	case !bytes.Equal(line.Data, known.Data) && !bytes.Equal(compact(line.Data), compact(known.Data)):
		return "data"
	case cmp.Or(line.Stream, dcb.DomainStream) != cmp.Or(known.Stream, dcb.DomainStream):
		return "stream"
	case cmp.Or(line.Version, 1) != cmp.Or(known.Version, 1):
		return "version"
	case !line.Time.IsZero() && !line.Time.Equal(known.Time):
		return "time"
	case line.ID != "" && line.ID != known.ID:
		return "id"
	}
	return ""
}

func compact(data []byte) []byte {
	var out bytes.Buffer
	_ = json.Compact(&out, data) // what is not JSON comes out empty, and so differs
	return out.Bytes()
}
