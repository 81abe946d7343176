package maintenance

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/ops"
)

// An import commits this much at a time, which holds up other writers for some
// tens of milliseconds and lets the write-ahead log be trimmed in between.
const (
	importBatchEvents = 1000
	importBatchBytes  = 2 << 20
)

// Import appends the requests that the store at path lacks, and creates it if
// need be. It first checks them all, against the store and each other, into a
// scratch file, and only then stores them in short transactions. Each records how
// far it came, so that the same requests resume after an interruption.
//
// The counts hold with an error too. A [*ops.LineError] follows a partial import
// only if another writer took an id or a key after the check.
func Import(
	ctx context.Context, path string, requests iter.Seq2[ops.ImportRequest, error], progress ops.ProgressFunc,
) (ops.Imported, error) {
	existing, err := connectForImport(path)
	if err != nil {
		return ops.Imported{}, fmt.Errorf("open store %q: %w", path, err)
	}
	s, err := stageAll(ctx, requests, existing)
	if existing != nil {
		_ = existing.Close()
	}
	if err != nil {
		return ops.Imported{}, err
	}
	defer s.conn.Close()
	l, err := eventlog.Open(ctx, path, eventlog.Options{})
	if err != nil {
		return ops.Imported{}, err
	}
	imported, err := storeStaged(ctx, l, s, progress)
	return imported, errors.Join(err, l.Close())
}

// connectForImport returns nil if there is no store yet.
func connectForImport(path string) (*eventlog.Conn, error) {
	path, err := writablePath(path)
	if err != nil {
		return nil, err
	}
	_, c, err := eventlog.ConnectReadOnly(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, eventlog.ErrBlank) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := c.RefuseReplica(path); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func storeStaged(ctx context.Context, l *eventlog.Log, s *stage, progress ops.ProgressFunc) (ops.Imported, error) {
	total := ops.Imported{Skipped: s.skipped}
	mark := importMark{name: s.name()}
	var err error
	if mark.through, err = eventlog.WithReader(ctx, l, mark.read); err != nil {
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
		var counts ops.Imported
		// A batch that has begun is seen through, so that the counts are certain.
		err = l.Write(context.WithoutCancel(ctx), func(tx *eventlog.Tx) (err error) {
			if counts, err = importBatch(tx, batch, mark.through); err != nil {
				return err
			}
			return mark.move(tx.Conn(), batch, more)
		})
		if err != nil {
			return total, err
		}
		total.Stored += counts.Stored
		total.Skipped += counts.Skipped
		total.Anonymous += counts.Anonymous
		report(progress, "storing", after, s.events)
		if more {
			mark.through = mark.past(batch)
			time.Sleep(eventlog.WriterPause)
		}
	}
	return total, nil
}

// importBatch passes over the appends up to the ordinal through.
func importBatch(tx *eventlog.Tx, batch []staged, through int64) (counts ops.Imported, err error) {
	for i := range batch {
		next := &batch[i]
		known := next.ordinal <= through
		if !known {
			if known, err = holds(tx.Conn(), &next.ImportRequest, inStore); err != nil {
				return counts, err
			}
		}
		if known {
			counts.Skipped += int64(len(next.Events))
			continue
		}
		if err := tx.Insert(requestToAppend(&next.ImportRequest)); err != nil {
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

func (m importMark) read(c *eventlog.Conn) (int64, error) {
	through, _, err := c.Integer("SELECT value FROM meta WHERE name = +?", m.name)
	return through, err
}

func (m importMark) past(batch []staged) int64 { return max(m.through, batch[len(batch)-1].ordinal) }

func (m importMark) move(c *eventlog.Conn, batch []staged, more bool) error {
	switch stored, err := m.read(c); {
	case err != nil:
		return err
	case stored != m.through:
		return dcb.Reject("another import of the same file is under way, and carries on from here")
	case !more:
		return c.Exec("DELETE FROM meta WHERE name = +?", m.name)
	}
	return c.Exec("INSERT OR REPLACE INTO meta (name, value) VALUES (?, ?)", m.name, m.past(batch))
}
