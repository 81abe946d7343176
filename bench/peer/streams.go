package peer

import (
	"database/sql"
	"errors"
	"iter"
	"runtime"
	"time"
)

const (
	streamsSchema = `CREATE TABLE IF NOT EXISTS events (
		position INTEGER PRIMARY KEY,
		stream   TEXT NOT NULL,
		version  INTEGER NOT NULL,
		type     TEXT NOT NULL,
		time     INTEGER NOT NULL,
		data     BLOB NOT NULL,
		UNIQUE (stream, version)
	) STRICT`
	insertEvent = `INSERT INTO events (stream, version, type, time, data) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`
)

// Streams is the event store that one writes in an afternoon: one table, one
// index, and a version on each stream against lost updates. It has no tags, keys,
// event ids or tracing to pay for.
type Streams struct{ writer, readers *sql.DB }

// An Event is a row of [Streams]. The first of a stream has version 1.
type Event struct {
	Stream  string
	Version int
	Type    string
	Data    []byte
}

// A Visitor is given stored events in order. The data is valid during the call.
type Visitor func(eventType string, data []byte) error

// OpenStreams opens the table in dir, and creates it if it is missing.
func OpenStreams(dir string) (*Streams, error) {
	writer, err := openWriter(dir, streamsSchema)
	if err != nil {
		return nil, err
	}
	readers, err := open(dir, runtime.GOMAXPROCS(0))
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	return &Streams{writer, readers}, nil
}

// Load visits one stream and returns its version.
func (s *Streams) Load(stream string, visit Visitor) (int, error) {
	return s.scan(visit, "SELECT type, data FROM events WHERE stream = ? ORDER BY version", stream)
}

// Replay visits every event and returns their number.
func (s *Streams) Replay(visit Visitor) (int, error) {
	return s.scan(visit, "SELECT type, data FROM events ORDER BY position")
}

func (s *Streams) scan(visit Visitor, query string, args ...any) (count int, err error) {
	rows, err := s.readers.Query(query, args...)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var eventType string
	var data sql.RawBytes
	for ; rows.Next(); count++ {
		if err := rows.Scan(&eventType, &data); err != nil {
			return count, err
		}
		if err := visit(eventType, data); err != nil {
			return count, err
		}
	}
	return count, rows.Err()
}

// Append commits one event, or reports false if its version is taken.
func (s *Streams) Append(e Event) (bool, error) {
	result, err := s.writer.Exec(insertEvent, e.Stream, e.Version, e.Type, time.Now().UnixNano(), e.Data)
	if err != nil {
		return false, err
	}
	stored, err := result.RowsAffected()
	return stored == 1, err
}

// Fill stores events in one transaction.
func (s *Streams) Fill(events iter.Seq2[Event, error]) error {
	tx, err := s.writer.Begin()
	if err != nil {
		return err
	}
	for e, err := range events {
		if err == nil {
			_, err = tx.Exec(insertEvent, e.Stream, e.Version, e.Type, time.Now().UnixNano(), e.Data)
		}
		if err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

// Count returns the number of events.
func (s *Streams) Count() (count int, err error) {
	err = s.readers.QueryRow("SELECT coalesce(max(position), 0) FROM events").Scan(&count)
	return count, err
}

// Close closes the file.
func (s *Streams) Close() error { return errors.Join(s.readers.Close(), s.writer.Close()) }
