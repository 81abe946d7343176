package maintenance

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"iter"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/ops"
)

// The stage has enough of a store's schema to be searched like one. The headers
// hold what the file gave, with timed telling whether that included a time.
const stageSchema = `
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16384;
CREATE TABLE events (
	position INTEGER PRIMARY KEY, id BLOB, header BLOB, data BLOB,
	line INTEGER, ordinal INTEGER, timed INTEGER, fingerprint TEXT
);
CREATE UNIQUE INDEX events_by_id ON events (id) WHERE id IS NOT NULL;
CREATE TABLE keys (key TEXT PRIMARY KEY, first INTEGER, last INTEGER, fingerprint TEXT) WITHOUT ROWID;
BEGIN`

// A stage holds the checked appends of an import that the store lacks.
type stage struct {
	conn   *eventlog.Conn
	digest hash.Hash // of all events, to know the same import again
	header []byte    // a buffer for encoding

	requests        int64 // appends seen
	events, skipped int64 // events staged, and events known already
}

type staged struct {
	ops.ImportRequest
	// ordinal counts all appends of the file, from 1.
	ordinal int64
}

func stageAll(ctx context.Context, requests iter.Seq2[ops.ImportRequest, error], store *eventlog.Conn) (*stage, error) {
	c, err := eventlog.ConnectScratch(stageSchema)
	if err != nil {
		return nil, err
	}
	s := &stage{conn: c, digest: sha256.New()}
	for request, err := range requests {
		if ctx.Err() != nil {
			err = ctx.Err()
		} else if err == nil {
			err = s.take(&request, store)
		}
		if err != nil {
			_ = c.Close()
			return nil, err
		}
	}
	return s, nil
}

// name is the same for files that hold the same events.
func (s *stage) name() string { return "import:" + hex.EncodeToString(s.digest.Sum(nil)) }

func requestToAppend(request *ops.ImportRequest) dcb.AppendRequest {
	return dcb.AppendRequest{Events: request.Events, Key: request.Key, Fingerprint: request.Fingerprint}
}

func validate(request *ops.ImportRequest) error {
	if len(request.Events) == 0 || len(request.Lines) != len(request.Events) {
		return fmt.Errorf("%w: an append to import has %d events and %d lines: give at least one event, and a line for each",
			dcb.ErrInvalid, len(request.Events), len(request.Lines))
	}
	if len(request.Events) > 1 && request.Key == "" {
		return &ops.LineError{Line: request.Lines[0], Err: errors.New("an append of several events needs a key: give one, or split it")}
	}
	// Dropping it, as an append does, would lose the keys of a copy in silence.
	if key := request.Events[0].Key; key != "" && request.Key == "" {
		return &ops.LineError{Line: request.Lines[0], Err: fmt.Errorf("the event has the key %.80q, but its request has none: "+
			"give the key of the append in the request, or clear the event's", key)}
	}
	if err := dcb.ValidateAppend(requestToAppend(request)); err != nil {
		return &ops.LineError{Line: request.Lines[0], Err: err}
	}
	return nil
}

func (s *stage) take(request *ops.ImportRequest, store *eventlog.Conn) (err error) {
	if request.Lines == nil {
		for i := range request.Events {
			request.Lines = append(request.Lines, s.events+s.skipped+int64(i)+1)
		}
	}
	if err := validate(request); err != nil {
		return err
	}
	s.requests++
	for i := range request.Events {
		event := &request.Events[i]
		s.header = eventlog.AppendHeader(s.header[:0], &event.Envelope)
		s.header = append(append(s.header, request.Key...), 0, 0)
		s.header = append(append(s.header, event.Data...), 0)
		s.digest.Write(s.header)
	}
	known := false
	if store != nil {
		if known, err = holds(store, request, inStore); err != nil {
			return eventlog.Explain(err)
		}
	}
	if !known {
		known, err = holds(s.conn, request, s.lineOf)
	}
	switch {
	case known:
		s.skipped += int64(len(request.Events))
	case err == nil:
		err = s.add(request)
	}
	if eventlog.FaultOf(err) != eventlog.FaultOther {
		return fmt.Errorf("%w: the folder for temporary files must have room for a copy of the events: set TMPDIR to another (%w)",
			dcb.ErrUnavailable, err)
	}
	return err
}

func (s *stage) add(request *ops.ImportRequest) error {
	first, last := s.events+1, s.events+int64(len(request.Events))
	for i, event := range request.Events {
		s.events++
		var id []byte
		if event.ID != "" {
			parsed := ulid.MustParseStrict(string(event.ID))
			if j := slices.IndexFunc(request.Events[:i], func(e dcb.Record) bool { return e.ID == event.ID }); j >= 0 {
				taken := fmt.Errorf("id %s is taken by line %d: give each event its own", event.ID, request.Lines[j])
				return &ops.LineError{Line: request.Lines[i], Err: taken}
			}
			id = parsed[:]
		}
		timed := int64(1)
		if event.Time.IsZero() {
			timed, event.Time = 0, time.Unix(0, 0)
		}
		if request.Key != "" {
			event.Key = keyAt(request.Key, first, last, s.events)
		}
		s.header = eventlog.AppendHeader(s.header[:0], &event.Envelope)
		err := s.conn.Exec("INSERT INTO events VALUES (?, nullif(?, x''), ?, ?, ?, ?, ?, ?)",
			s.events, id, s.header, []byte(event.Data), request.Lines[i], s.requests, timed, string(request.Fingerprint))
		if err != nil {
			return err
		}
	}
	if request.Key == "" {
		return nil
	}
	return s.conn.Exec("INSERT INTO keys VALUES (?, ?, ?, ?)", request.Key, first, last, string(request.Fingerprint))
}

func (s *stage) lineOf(position dcb.Position) string {
	line, _, _ := s.conn.Integer("SELECT line FROM events WHERE position = +?", int64(position))
	return fmt.Sprintf("line %d", line)
}

// batchAfter returns the whole appends that follow so many events, as they arrived.
func (s *stage) batchAfter(events int64) (batch []staged, err error) {
	count, size := 0, 0
	const following = `SELECT CAST(header AS TEXT), data, line, ordinal, timed, fingerprint
		FROM events WHERE position > +? ORDER BY position`
	err = s.conn.Query(following, func(r eventlog.Row) bool {
		event := dcb.Record{Data: r.Blob(1)}
		eventlog.ParseHeader(r.Text(0), &event.Envelope)
		if r.Integer(4) == 0 {
			event.Time = time.Time{}
		}
		if len(batch) == 0 || batch[len(batch)-1].ordinal != r.Integer(3) {
			if count >= importBatchEvents || size >= importBatchBytes {
				return false
			}
			request := ops.ImportRequest{Key: eventlog.KeyOfAppend(&event.Envelope), Fingerprint: idempotency.Fingerprint(r.Text(5))}
			batch = append(batch, staged{request, r.Integer(3)})
		}
		last := &batch[len(batch)-1]
		last.Events, last.Lines = append(last.Events, event), append(last.Lines, r.Integer(2))
		count, size = count+1, size+len(r.Text(0))+len(event.Data)
		return true
	}, events)
	return batch, err
}
