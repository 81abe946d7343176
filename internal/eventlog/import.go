package eventlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"time"

	"github.com/duly-go/duly/dcb"
)

// An import commits this much at a time, which holds up other writers for some
// tens of milliseconds and lets the write-ahead log be trimmed in between.
const (
	importBatchEvents = 1000
	importBatchBytes  = 2 << 20
)

// An Arrival is one append of an import: one event, or several under a key. Its
// request is valid, and leaves zero what the file did not give.
type Arrival struct {
	dcb.AppendRequest
	// Lines says where each event stands in the file.
	Lines []int64
}

// A LineError says why a line of a file cannot be imported.
type LineError struct {
	Line int64
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Unwrap returns [dcb.ErrInvalid] and the cause.
func (e *LineError) Unwrap() []error { return []error{dcb.ErrInvalid, e.Err} }

// Imported counts the events of an import.
type Imported struct {
	Stored int64 `json:"stored"`
	// Skipped were in the store already, or earlier in the file.
	Skipped int64 `json:"skipped"`
	// Anonymous counts those of Stored that had neither id nor key, and which
	// another import of the file would therefore store again.
	Anonymous int64 `json:"anonymous"`
}

// Import appends the arrivals that the store at path lacks, and creates it if
// need be. It first checks them all, against the store and each other, into a
// scratch file, and only then stores them in short transactions. Each records how
// far it came, so that the same arrivals resume after an interruption.
//
// The counts hold with an error too. A [*LineError] follows a partial import
// only if another writer took an id or a key after the check.
func Import(ctx context.Context, path string, arrivals iter.Seq2[Arrival, error], meter Meter) (Imported, error) {
	existing, err := connectForImport(path)
	if err != nil {
		return Imported{}, fmt.Errorf("open store %q: %w", path, err)
	}
	s, err := stageAll(ctx, arrivals, existing)
	if existing != nil {
		_ = existing.close()
	}
	if err != nil {
		return Imported{}, err
	}
	defer s.conn.close()
	l, err := Open(ctx, path, Options{})
	if err != nil {
		return Imported{}, err
	}
	imported, err := l.storeStaged(ctx, s, meter)
	return imported, errors.Join(err, l.Close())
}

// connectForImport returns nil if there is no store yet.
func connectForImport(path string) (*conn, error) {
	path, err := writablePath(path)
	if err != nil {
		return nil, err
	}
	_, c, err := connectReadOnly(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errBlank) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := c.refuseReplica(path); err != nil {
		_ = c.close()
		return nil, err
	}
	return c, nil
}

func (l *Log) storeStaged(ctx context.Context, s *stage, meter Meter) (Imported, error) {
	total := Imported{Skipped: s.skipped}
	mark := importMark{name: s.name()}
	var err error
	if mark.through, err = withReader(ctx, l, mark.read); err != nil {
		return total, err
	}
	for after, more := int64(0), true; more; {
		batch, err := s.batchAfter(after)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return total, err
		}
		for i := range batch {
			after += int64(len(batch[i].Events))
		}
		more = after < s.events
		var counts Imported
		// A batch that has begun is seen through, so that the counts are certain.
		err = l.Write(context.WithoutCancel(ctx), func(tx *Tx) (err error) {
			if counts, err = tx.importBatch(batch, mark.through); err != nil {
				return err
			}
			return mark.move(tx.conn, batch, more)
		})
		if err != nil {
			return total, err
		}
		total = Imported{total.Stored + counts.Stored, total.Skipped + counts.Skipped, total.Anonymous + counts.Anonymous}
		meter.tell("storing", after, s.events)
		if more {
			mark.through = mark.past(batch)
			time.Sleep(rest)
		}
	}
	return total, nil
}

// importBatch passes over the appends up to the ordinal through.
func (tx *Tx) importBatch(batch []staged, through int64) (counts Imported, err error) {
	for i := range batch {
		next := &batch[i]
		known := next.ordinal <= through
		if !known {
			if known, err = tx.conn.holds(&next.Arrival, inStore); err != nil {
				return counts, err
			}
		}
		if known {
			counts.Skipped += int64(len(next.Events))
			continue
		}
		request, ids, err := completed(next.AppendRequest, time.Now())
		if err == nil {
			err = tx.insertAll(&request, ids)
		}
		if err != nil {
			return counts, err
		}
		counts.Stored += int64(len(next.Events))
		if next.Key == "" && next.Events[0].ID == "" {
			counts.Anonymous++
		}
	}
	return counts, nil
}

// An importMark is the ordinal of the last append that an unfinished import
// has stored. Events without id or key could not be recognised otherwise.
type importMark struct {
	name    string
	through int64
}

func (m importMark) read(c *conn) (int64, error) {
	through, _, err := c.integer("SELECT value FROM meta WHERE name = +?", m.name)
	return through, err
}

func (m importMark) past(batch []staged) int64 { return max(m.through, batch[len(batch)-1].ordinal) }

func (m importMark) move(c *conn, batch []staged, more bool) error {
	switch stored, err := m.read(c); {
	case err != nil:
		return err
	case stored != m.through:
		return dcb.Reject("another import of the same file is under way, and carries on from here")
	case !more:
		return c.exec("DELETE FROM meta WHERE name = +?", m.name)
	}
	return c.exec("INSERT OR REPLACE INTO meta (name, value) VALUES (?, ?)", m.name, m.past(batch))
}
