package eventlog

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
)

// checkIDs returns the events' ids in their stored form, if all are new.
func (tx *Tx) checkIDs(events []dcb.Record) ([]ulid.ULID, error) {
	if tx.highestID == nil {
		err := tx.conn.Query("SELECT coalesce(max(id), x'00') FROM events", func(r Row) bool {
			tx.highestID = r.Blob(0)
			return false
		})
		if err != nil {
			return nil, err
		}
	}
	ids := make([]ulid.ULID, len(events))
	for i := range events {
		if err := ids[i].UnmarshalText([]byte(events[i].ID)); err != nil {
			return nil, fmt.Errorf("%w: id %.80q is not a ULID", dcb.ErrInvalid, events[i].ID)
		}
		if bytes.Compare(ids[i][:], tx.highestID) > 0 {
			continue
		}
		position, err := tx.conn.PositionOf(ids[i])
		if err != nil {
			return nil, err
		}
		if position > 0 {
			return nil, fmt.Errorf("%w: event id %s is already stored at position %d: leave the id out to have a new one made",
				dcb.ErrInvalid, ids[i], position)
		}
	}
	return ids, checkDistinct(ids)
}

func checkDistinct(ids []ulid.ULID) error {
	if !slices.IsSortedFunc(ids, ulid.ULID.Compare) {
		ids = slices.SortedFunc(slices.Values(ids), ulid.ULID.Compare)
	}
	for i := 1; i < len(ids); i++ {
		if ids[i] == ids[i-1] {
			return fmt.Errorf("%w: two events have the id %s: leave ids out to have them made", dcb.ErrInvalid, ids[i])
		}
	}
	return nil
}

// PositionOf returns the position of the event with the given id, or 0.
func (c *Conn) PositionOf(id ulid.ULID) (dcb.Position, error) {
	position, _, err := c.Integer("SELECT position FROM events WHERE id = ?", id[:])
	return dcb.Position(position), err
}

// Insert fills in and stores a copy of a valid request. It checks no guard, and
// its caller must know that the key and the ids are new.
func (tx *Tx) Insert(request dcb.AppendRequest) error {
	request.Events = slices.Clone(request.Events)
	ids, now := make([]ulid.ULID, len(request.Events)), time.Now()
	for i := range request.Events {
		if err := complete(&request.Events[i], now); err != nil {
			return err
		}
		ids[i] = ulid.MustParseStrict(string(request.Events[i].ID))
	}
	return tx.insertAll(&request, ids)
}

func (tx *Tx) insertAll(request *dcb.AppendRequest, ids []ulid.ULID) error {
	first := tx.head + 1
	for i := range request.Events {
		event := &request.Events[i]
		event.Position, event.Key = tx.head+1, request.Key
		if request.Key != "" && len(request.Events) > 1 {
			event.Key += "/" + strconv.Itoa(i+1)
		}
		if err := tx.insert(event, ids[i][:]); err != nil {
			return err
		}
	}
	if request.Key == "" {
		return nil
	}
	return tx.conn.Exec("INSERT INTO keys (key, first, last, fingerprint) VALUES (?, ?, ?, ?)",
		request.Key, int64(first), int64(tx.head), string(request.Fingerprint))
}

// insert stores the event that follows the head.
func (tx *Tx) insert(event *dcb.Record, id []byte) error {
	kind, err := tx.conn.intern(event.Stream, event.Type)
	if err != nil {
		return err
	}
	tx.header = AppendHeader(tx.header[:0], &event.Envelope)
	err = tx.conn.Exec("INSERT INTO events (position, type, id, header, data) VALUES (?, ?, ?, ?, ?)",
		int64(event.Position), int64(kind), id, tx.header, []byte(event.Data))
	if err != nil {
		return err
	}
	for _, tag := range event.Tags {
		if !IsIndexed(tag) {
			continue
		}
		// An event may carry a tag twice.
		err := tx.conn.Exec("INSERT OR IGNORE INTO tags (tag, type, position) VALUES (?, ?, ?)",
			string(tag), int64(kind), int64(event.Position))
		if err != nil {
			return err
		}
	}
	if tx.highestID != nil && bytes.Compare(id, tx.highestID) > 0 {
		tx.highestID = id
	}
	tx.head = event.Position
	tx.tail.add(&event.Envelope)
	tx.events++
	tx.bytes += len(tx.header) + len(event.Data)
	return nil
}
