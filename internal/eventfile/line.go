// Package eventfile is the export format: JSON Lines, one event a line.
//
// It is frozen once released. A release that adds a field or changes a meaning
// must write a higher "format" on the lines concerned, and go on reading the
// lower ones. docs/backup.md describes it.
package eventfile

import (
	"bytes"
	"encoding/json"
	"io"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

const (
	format     = 1
	whiteSpace = " \t\r\n"
	// MaxLineBytes is more than the largest event takes, however it is escaped.
	MaxLineBytes = 8 << 20
)

// An Event is what one line holds.
type Event struct {
	dcb.Record
	// Fingerprint is that of the event's append.
	Fingerprint idempotency.Fingerprint
}

// head is all of a line but the payload. It does not embed [dcb.Envelope], so
// that the format cannot change along with that.
type head struct {
	Format      int                     `json:"format"`
	Position    dcb.Position            `json:"position"`
	ID          dcb.EventID             `json:"id"`
	Time        string                  `json:"time"`
	Stream      string                  `json:"stream"`
	Type        string                  `json:"type"`
	Version     int                     `json:"version"`
	Tags        []dcb.Tag               `json:"tags"`
	Key         string                  `json:"key,omitempty"`
	Fingerprint idempotency.Fingerprint `json:"fingerprint,omitempty"`
	DataText    string                  `json:"dataText,omitempty"`
}

// Write writes the event as one line, with its payload byte for byte.
func Write(w io.Writer, event Event) error {
	h := head{
		Format: format, Position: event.Position, ID: event.ID, Time: event.Time.UTC().Format(time.RFC3339Nano),
		Stream: event.Stream, Type: event.Type, Version: event.Version,
		Tags: append([]dcb.Tag{}, event.Tags...), Key: event.Key, Fingerprint: event.Fingerprint,
	}
	data := []byte(event.Data)
	if bytes.ContainsAny(data, "\r\n") || len(bytes.Trim(data, whiteSpace)) < len(data) {
		h.DataText = string(data)
		var err error
		if data, err = compact(data); err != nil {
			return err
		}
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(h); err != nil {
		return err
	}
	line.Truncate(line.Len() - len("}\n"))
	line.WriteString(`,"data":`)
	line.Write(data)
	line.WriteString("}\n")
	_, err := line.WriteTo(w)
	return err
}

func compact(data []byte) ([]byte, error) {
	var out bytes.Buffer
	err := json.Compact(&out, data)
	return out.Bytes(), err
}
