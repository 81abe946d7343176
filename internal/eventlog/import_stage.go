package eventlog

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

	"github.com/mattn/go-sqlite3"
	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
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
	conn   *conn
	digest hash.Hash
	header []byte

	arrivals, events, skipped int64
}

type staged struct {
	Arrival
	// ordinal counts all appends of the file, from 1.
	ordinal int64
}

// connectScratch opens a database in the folder for temporary files, which
// vanishes with the connection or the process.
func connectScratch(script string) (*conn, error) {
	opened, err := (&sqlite3.SQLiteDriver{}).Open("")
	if err != nil {
		return nil, err
	}
	c := &conn{driver: opened, statements: map[string]*statement{}}
	if err := c.script(script); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func stageAll(ctx context.Context, arrivals iter.Seq2[Arrival, error], store *conn) (*stage, error) {
	c, err := connectScratch(stageSchema)
	if err != nil {
		return nil, err
	}
	s := &stage{conn: c, digest: sha256.New()}
	for arrival, err := range arrivals {
		if ctx.Err() != nil {
			err = ctx.Err()
		} else if err == nil {
			err = s.take(&arrival, store)
		}
		if err != nil {
			_ = c.close()
			return nil, err
		}
	}
	return s, nil
}

// name is the same for files that hold the same events.
func (s *stage) name() string { return "import:" + hex.EncodeToString(s.digest.Sum(nil)) }

func (s *stage) take(arrival *Arrival, store *conn) (err error) {
	s.arrivals++
	for i := range arrival.Events {
		event := &arrival.Events[i]
		s.header = appendHeader(s.header[:0], &event.Envelope)
		s.header = appendField(appendField(s.header, arrival.Key), "")
		s.header = append(append(s.header, event.Data...), fieldEnd...)
		s.digest.Write(s.header)
	}
	known := false
	if store != nil {
		if known, err = store.holds(arrival, inStore); err != nil {
			return explain(err)
		}
	}
	if !known {
		known, err = s.conn.holds(arrival, s.lineOf)
	}
	switch {
	case known:
		s.skipped += int64(len(arrival.Events))
	case err == nil:
		err = s.add(arrival)
	}
	if faultOf(err) != faultOther {
		return fmt.Errorf("%w: the folder for temporary files must have room for a copy of the events: set TMPDIR to another (%w)",
			dcb.ErrUnavailable, err)
	}
	return err
}

func (s *stage) add(arrival *Arrival) error {
	first, last := s.events+1, s.events+int64(len(arrival.Events))
	for i, event := range arrival.Events {
		s.events++
		var id []byte
		if event.ID != "" {
			parsed := ulid.MustParseStrict(string(event.ID))
			if j := slices.IndexFunc(arrival.Events[:i], func(e dcb.Record) bool { return e.ID == event.ID }); j >= 0 {
				taken := fmt.Errorf("id %s is taken by line %d: give each event its own", event.ID, arrival.Lines[j])
				return &LineError{arrival.Lines[i], taken}
			}
			id = parsed[:]
		}
		timed := int64(1)
		if event.Time.IsZero() {
			timed, event.Time = 0, time.Unix(0, 0)
		}
		if arrival.Key != "" {
			event.Key = keyAt(arrival.Key, first, last, s.events)
		}
		s.header = appendHeader(s.header[:0], &event.Envelope)
		err := s.conn.exec("INSERT INTO events VALUES (?, nullif(?, x''), ?, ?, ?, ?, ?, ?)",
			s.events, id, s.header, []byte(event.Data), arrival.Lines[i], s.arrivals, timed, string(arrival.Fingerprint))
		if err != nil {
			return err
		}
	}
	if arrival.Key == "" {
		return nil
	}
	return s.conn.exec("INSERT INTO keys VALUES (?, ?, ?, ?)", arrival.Key, first, last, string(arrival.Fingerprint))
}

func (s *stage) lineOf(position dcb.Position) string {
	line, _, _ := s.conn.integer("SELECT line FROM events WHERE position = +?", int64(position))
	return fmt.Sprintf("line %d", line)
}

// batchAfter returns the whole appends that follow so many events, as they arrived.
func (s *stage) batchAfter(events int64) (batch []staged, err error) {
	count, size := 0, 0
	const following = `SELECT CAST(header AS TEXT), data, line, ordinal, timed, fingerprint
		FROM events WHERE position > +? ORDER BY position`
	err = s.conn.query(following, func(r row) bool {
		event := dcb.Record{Data: r.blob(1)}
		parseHeader(r.text(0), &event.Envelope)
		if r.integer(4) == 0 {
			event.Time = time.Time{}
		}
		if len(batch) == 0 || batch[len(batch)-1].ordinal != r.integer(3) {
			if count >= importBatchEvents || size >= importBatchBytes {
				return false
			}
			request := dcb.AppendRequest{Key: KeyOfAppend(&event.Envelope), Fingerprint: idempotency.Fingerprint(r.text(5))}
			batch = append(batch, staged{Arrival{AppendRequest: request}, r.integer(3)})
		}
		last := &batch[len(batch)-1]
		last.Events, last.Lines = append(last.Events, event), append(last.Lines, r.integer(2))
		count, size = count+1, size+len(r.text(0))+len(event.Data)
		return true
	}, events)
	return batch, err
}

// completed fills in a copy of the request, and returns its ids as they are stored.
func completed(request dcb.AppendRequest, now time.Time) (dcb.AppendRequest, []ulid.ULID, error) {
	request.Events = slices.Clone(request.Events)
	ids := make([]ulid.ULID, len(request.Events))
	for i := range request.Events {
		if err := complete(&request.Events[i], now); err != nil {
			return request, nil, err
		}
		ids[i] = ulid.MustParseStrict(string(request.Events[i].ID))
	}
	return request, ids, nil
}
