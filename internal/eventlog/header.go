package eventlog

import (
	"strconv"
	"strings"
	"time"

	"github.com/duly-go/duly/dcb"
)

// A header is an envelope in one column, because each column costs a read
// dearly: id, time, version, stream, type, key and then the tags, each ended by
// a NUL, which no name can hold.
const (
	fieldEnd    = "\x00"
	fixedFields = 6
)

// AppendHeader appends the stored form of the envelope.
func AppendHeader(header []byte, event *dcb.Envelope) []byte {
	header = appendField(header, event.ID)
	header = append(strconv.AppendInt(header, event.Time.UnixNano(), 10), fieldEnd...)
	header = append(strconv.AppendInt(header, int64(event.Version), 10), fieldEnd...)
	header = appendField(header, event.Stream)
	header = appendField(header, event.Type)
	header = appendField(header, event.Key)
	for _, tag := range event.Tags {
		header = appendField(header, tag)
	}
	return header
}

func appendField[S ~string](header []byte, field S) []byte {
	return append(append(header, field...), fieldEnd...)
}

// ParseHeader reports whether the header is sound. The envelope's strings are
// parts of it, so only the slice of tags is allocated.
func ParseHeader(header string, event *dcb.Envelope) bool {
	tagCount := strings.Count(header, fieldEnd) - fixedFields
	if tagCount < 0 {
		return false
	}
	next := func() string {
		end := strings.IndexByte(header, fieldEnd[0])
		field := header[:end]
		header = header[end+1:]
		return field
	}
	event.ID = dcb.EventID(next())
	nanos, timeErr := strconv.ParseInt(next(), 10, 64)
	version, versionErr := strconv.Atoi(next())
	event.Time, event.Version = time.Unix(0, nanos).UTC(), version
	event.Stream = next()
	event.Type = next()
	event.Key = next()
	if tagCount > 0 {
		event.Tags = make([]dcb.Tag, tagCount)
		for i := range event.Tags {
			event.Tags[i] = dcb.Tag(next())
		}
	}
	return timeErr == nil && versionErr == nil && header == ""
}

// IsIndexed is false for the tracing tags that nearly all events share.
func IsIndexed(tag dcb.Tag) bool {
	switch entity, _, found := strings.Cut(string(tag), ":"); dcb.Entity[string](entity) {
	case dcb.Actor, dcb.Channel, dcb.CommandName, dcb.Instance:
		return !found
	}
	return true
}
