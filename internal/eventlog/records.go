package eventlog

import (
	"database/sql/driver"
	"fmt"
	"strconv"

	"github.com/duly-go/duly/dcb"
)

// The cast makes the driver return the header as a string, in one allocation.
const (
	selectRecord    = "SELECT position, CAST(header AS TEXT), data FROM "
	recordsForward  = selectRecord + "events WHERE position BETWEEN ? AND ? ORDER BY position"
	recordsBackward = recordsForward + " DESC"
	recordsListed   = selectRecord + "json_each(?) AS wanted CROSS JOIN events ON position = wanted.value"
)

// A recordVisitor gets a record and its stored size, and says whether to go on.
type recordVisitor func(record *dcb.Record, bytes int) bool

// visitRecords reads the events at positions that either rise or fall, in that order.
func (c *Conn) visitRecords(positions []dcb.Position, visit recordVisitor) error {
	if len(positions) == 0 {
		return nil
	}
	first, last := int64(positions[0]), int64(positions[len(positions)-1])
	switch span := int64(len(positions) - 1); last - first {
	case span:
		return c.queryRecords(recordsForward, visit, first, last)
	case -span:
		return c.queryRecords(recordsBackward, visit, last, first)
	}
	list := make([]byte, 0, 10*len(positions))
	for _, position := range positions {
		list = strconv.AppendInt(append(list, ','), int64(position), 10)
	}
	list[0] = '['
	return c.queryRecords(recordsListed, visit, string(append(list, ']')))
}

// RecordsBetween returns the events from first to last, both included.
func (c *Conn) RecordsBetween(first, last dcb.Position) (records []dcb.Record, err error) {
	err = c.queryRecords(recordsForward, func(record *dcb.Record, _ int) bool {
		records = append(records, *record)
		return true
	}, int64(first), int64(last))
	return records, err
}

func (c *Conn) queryRecords(sql string, visit recordVisitor, args ...driver.Value) error {
	var record dcb.Record
	sound := true
	err := c.Query(sql, func(r Row) bool {
		header := r.Text(1)
		record = dcb.Record{Envelope: dcb.Envelope{Position: dcb.Position(r.Integer(0))}, Data: r.Blob(2)}
		sound = ParseHeader(header, &record.Envelope)
		return sound && visit(&record, len(header)+len(record.Data))
	}, args...)
	if !sound {
		return fmt.Errorf("the event at position %d cannot be read: %w", record.Position, ErrDamaged)
	}
	return err
}
