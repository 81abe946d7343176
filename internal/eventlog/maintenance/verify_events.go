package maintenance

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
)

func (v *verifier) checkTypes() error {
	v.types = map[int64]typeName{}
	seen := map[typeName]bool{}
	return v.conn.Query("SELECT id, stream, name FROM types ORDER BY id", func(r eventlog.Row) bool {
		id, name := r.Integer(0), typeName{r.Text(1), r.Text(2)}
		if _, follows := v.types[id-1]; id != 1 && !follows {
			v.addProblem("the list of types has a gap before number %d", id)
		}
		if seen[name] {
			v.addProblem("type %.80q of stream %.80q is listed twice", name.name, name.stream)
		}
		v.types[id], seen[name] = name, true
		return true
	})
}

// checkEvents reads a page at a time, so as not to hold up checkpoints.
func (v *verifier) checkEvents() error {
	first, _, err := v.conn.Integer("SELECT coalesce(min(position), 1) FROM events")
	last := min(first-1, 0)
	if first < 1 {
		v.addProblem("an event stands at position %d, and positions count from 1", first)
	}
	for err == nil && last < int64(v.head) && v.shouldContinue() {
		var failure error
		before := last
		err = v.conn.Query(`SELECT position, type, id, CAST(header AS TEXT), data FROM events
			WHERE position > +? AND position <= +? ORDER BY position LIMIT 1000`,
			func(r eventlog.Row) bool {
				if position := r.Integer(0); position != last+1 {
					v.addProblem("the events from position %d to %d are missing", last+1, position-1)
				}
				last = r.Integer(0)
				failure = v.checkEvent(r)
				return failure == nil
			}, last, int64(v.head))
		err = errors.Join(err, failure)
		if err == nil && last == before {
			return errors.New("the file was replaced meanwhile: try again")
		}
		report(v.progress, "checking events", last, int64(v.head))
	}
	return err
}

func (v *verifier) checkEvent(r eventlog.Row) error {
	event := dcb.Record{Envelope: dcb.Envelope{Position: dcb.Position(r.Integer(0))}, Data: r.Blob(4)}
	if !eventlog.ParseHeader(r.Text(3), &event.Envelope) {
		v.addProblem("the envelope of the event at position %d cannot be read", event.Position)
		return nil
	}
	if err := dcb.ValidateAppend(dcb.AppendRequest{Events: []dcb.Record{event}}); err != nil {
		v.addProblem("position %d holds an %v", event.Position, strings.Replace(err.Error(), "invalid request: ", "invalid ", 1))
	}
	if id, err := ulid.ParseStrict(string(event.ID)); err != nil || !bytes.Equal(id[:], r.Blob(2)) {
		v.addProblem("the event at position %d is not indexed under its id, %.40q", event.Position, event.ID)
	}
	if v.types[r.Integer(1)] != (typeName{event.Stream, event.Type}) {
		v.addProblem("the event at position %d is not indexed under its type, %.80q", event.Position, event.Type)
	}
	return errors.Join(v.checkTagsOf(&event.Envelope, r.Integer(1)), v.checkKeyOf(&event.Envelope))
}

func (v *verifier) checkTagsOf(event *dcb.Envelope, kind int64) error {
	for i, tag := range event.Tags {
		if !eventlog.IsIndexed(tag) || slices.Contains(event.Tags[:i], tag) {
			continue
		}
		_, found, err := v.conn.Integer("SELECT 1 FROM tags WHERE tag = +? AND type = +? AND position = +?",
			string(tag), kind, int64(event.Position))
		switch {
		case err != nil:
			return err
		case found:
			v.tagRows++
		default:
			v.addProblem("the event at position %d is not indexed under its tag %.80q", event.Position, tag)
		}
	}
	return nil
}

func (v *verifier) checkKeyOf(event *dcb.Envelope) error {
	if event.Key == "" {
		return nil
	}
	key, agrees := eventlog.KeyOfAppend(event), false
	err := v.conn.Query("SELECT first, last FROM keys WHERE key = +?", func(r eventlog.Row) bool {
		agrees = event.Key == keyAt(key, r.Integer(0), r.Integer(1), int64(event.Position))
		return false
	}, key)
	if agrees {
		v.keyedEvents++
	} else if err == nil {
		v.addProblem("the event at position %d is not indexed under its key %.80q", event.Position, event.Key)
	}
	return err
}

// keyAt returns how the key of an append from first to last reads at a position.
func keyAt(key string, first, last, position int64) string {
	switch {
	case position < first || position > last:
		return ""
	case first == last:
		return key
	}
	return key + "/" + strconv.FormatInt(position-first+1, 10)
}

// checkTagRows looks for rows that no event accounts for. Counting shows whether
// there are any, and only then are they searched.
func (v *verifier) checkTagRows() error {
	report(v.progress, "checking indexes", 0, 0)
	rows, _, err := v.conn.Integer(`SELECT count(*) FROM tags
		WHERE position <= +? OR position > (SELECT coalesce(max(position), 0) FROM events)`, int64(v.head))
	if err != nil || rows == v.tagRows || !v.shouldContinue() {
		return err
	}
	return v.conn.Query(`SELECT tag, tags.position, tags.type = events.type, CAST(header AS TEXT)
		FROM tags LEFT JOIN events ON events.position = tags.position`, func(r eventlog.Row) bool {
		var event dcb.Envelope
		tag := dcb.Tag(r.Text(0))
		if r.Integer(2) == 0 || eventlog.ParseHeader(r.Text(3), &event) && (!eventlog.IsIndexed(tag) || !slices.Contains(event.Tags, tag)) {
			v.addProblem("the index lists tag %.80q at position %d, where no such event stands", tag, r.Integer(1))
		}
		return v.shouldContinue()
	})
}

// checkKeyRows does the same for keys, each of which must span its own events.
func (v *verifier) checkKeyRows() error {
	spanned, _, err := v.conn.Integer(`SELECT CAST(total(max(last - first + 1, 1)) AS INTEGER) FROM keys
		WHERE first <= +? OR first > (SELECT coalesce(max(position), 0) FROM events)`, int64(v.head))
	if err != nil || spanned == v.keyedEvents || !v.shouldContinue() {
		return err
	}
	var failure error
	err = v.conn.Query("SELECT key, first, last FROM keys", func(r eventlog.Row) bool {
		key, first, last := r.Text(0), r.Integer(1), r.Integer(2)
		var own int64
		const headers = "SELECT position, CAST(header AS TEXT) FROM events WHERE position BETWEEN +? AND +?"
		failure = v.conn.Query(headers, func(e eventlog.Row) bool {
			var event dcb.Envelope
			if !eventlog.ParseHeader(e.Text(1), &event) || event.Key != keyAt(key, first, last, e.Integer(0)) {
				return false
			}
			own++
			return true
		}, first, last)
		if failure == nil && (own == 0 || own != last-first+1) {
			v.addProblem("key %.80q is listed for positions %d to %d, which are not its events", key, first, last)
		}
		return failure == nil && v.shouldContinue()
	})
	return errors.Join(err, failure)
}
