package dcb

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/oklog/ulid/v2"
)

// The limits of every store. A request past one fails with [ErrInvalid].
const (
	// MaxPayloadBytes limits the encoded payload of one event.
	MaxPayloadBytes = 1 << 20
	// MaxAppendEvents limits the events of one append.
	MaxAppendEvents = 10_000
	// MaxAppendBytes limits the [AppendRequest.Size] of one append.
	MaxAppendBytes = 8 << 20
	// MaxTags limits the tags of an event, beside its tracing tags, and of a query item.
	MaxTags = 256
	// MaxNameBytes limits a tag, type, stream, key or bookmark name.
	MaxNameBytes = 1 << 10
	// MaxQueryItems limits the items of a query, and the types of one item.
	MaxQueryItems = 1_000
)

// Size returns the bytes of the request's payloads, types and tags.
func (r AppendRequest) Size() int {
	size := 0
	for i := range r.Events {
		event := &r.Events[i]
		size += len(event.Data) + len(event.Type)
		for _, tag := range event.Tags {
			size += len(tag)
		}
	}
	return size
}

// ValidateAppend returns [ErrInvalid] with the cause if a [Store] must refuse
// these requests as one call, whatever it holds.
func ValidateAppend(requests ...AppendRequest) error {
	events, size := 0, 0
	for _, request := range requests {
		events += len(request.Events)
		size += request.Size()
	}
	if count := max(events, len(requests)); count > MaxAppendEvents {
		return invalid("an append of %d events is over the limit of %d: split it", count, MaxAppendEvents)
	}
	for _, request := range requests {
		if err := request.checkPayloadSizes(); err != nil {
			return invalid("%w", err)
		}
	}
	if size > MaxAppendBytes {
		return invalid("an append of %d bytes is over the limit of 8 MiB: split it", size)
	}
	for _, request := range requests {
		if err := request.check(); err != nil {
			return invalid("%w", err)
		}
	}
	return nil
}

// Validate returns [ErrInvalid] with the cause if a [Store] must refuse the read.
func (r ReadRequest) Validate() error {
	if r.After < 0 || r.UpTo < 0 || r.Limit < 0 {
		return invalid("a read's After (%d), UpTo (%d) and Limit (%d) cannot be negative", r.After, r.UpTo, r.Limit)
	}
	if err := r.Query.check(); err != nil {
		return invalid("%w", err)
	}
	return nil
}

func (r AppendRequest) checkPayloadSizes() error {
	for i := range r.Events {
		if event := &r.Events[i]; len(event.Data) > MaxPayloadBytes {
			return fmt.Errorf("event %.80q: its payload of %d bytes is over the limit of 1 MiB: "+
				"store large content elsewhere and refer to it",
				event.Type, len(event.Data))
		}
	}
	return nil
}

func (r AppendRequest) check() error {
	for i := range r.Events {
		if err := r.Events[i].check(); err != nil {
			return fmt.Errorf("event %.80q: %w", r.Events[i].Type, err)
		}
	}
	return errors.Join(r.checkKey(), r.Condition.check(), r.Bookmark.check(), r.Fence.check())
}

func (r AppendRequest) checkKey() error {
	switch {
	case r.Key == "" && r.Fingerprint != "":
		return errors.New("a fingerprint needs an idempotency key: give both or neither")
	case strings.Contains(r.Key, "/"):
		return fmt.Errorf("key %.80q holds a slash, which numbers the events of an append: make it with idempotency.NewKey", r.Key)
	}
	return errors.Join(checkOptionalName("key", r.Key), checkOptionalName("fingerprint", string(r.Fingerprint)))
}

func (c *Condition) check() error {
	if c == nil {
		return nil
	}
	if c.After < 0 {
		return fmt.Errorf("a condition's position (%d) cannot be negative: 0 means anywhere", c.After)
	}
	return c.Query.check()
}

func (m *BookmarkMove) check() error {
	if m == nil {
		return nil
	}
	if m.From < NoBookmark || m.To < 0 {
		return fmt.Errorf("bookmark %.80q cannot move from %d to %d: positions start at 0", m.Name, m.From, m.To)
	}
	return checkName("bookmark name", m.Name)
}

func (f Fence) check() error {
	if f == (Fence{}) {
		return nil
	}
	return checkName("lease name", f.Lease)
}

func (r *Record) check() error {
	if r.ID != "" {
		if id, err := ulid.ParseStrict(string(r.ID)); err != nil || id.String() != string(r.ID) {
			return fmt.Errorf("id %.80q is not a ULID in upper case: leave it out to have one made", r.ID)
		}
	}
	switch {
	case r.Version < 0 || r.Version > math.MaxInt32:
		return fmt.Errorf("version %d is out of range: versions count from 1", r.Version)
	case !r.Time.IsZero() && !time.Unix(0, r.Time.UnixNano()).Equal(r.Time):
		return fmt.Errorf("time %s is outside the years 1678 to 2261", r.Time.Format(time.RFC3339))
	case !json.Valid(r.Data) || !utf8.Valid(r.Data):
		return errors.New("its payload is not valid JSON in UTF-8")
	}
	return errors.Join(checkName("type", r.Type), checkOptionalName("stream", r.Stream), checkTags(r.Tags))
}

func (q Query) check() error {
	switch {
	case len(q) == 0:
		return errors.New("the query is empty: give it an item, or use dcb.All() to match everything")
	case len(q) > MaxQueryItems:
		return fmt.Errorf("a query of %d items is over the limit of %d: use a tag that the events share", len(q), MaxQueryItems)
	}
	for i := range q {
		if err := q[i].check(); err != nil {
			return fmt.Errorf("query item %d: %w", i+1, err)
		}
	}
	return nil
}

func (item *QueryItem) check() error {
	switch {
	case item.All && item.narrows():
		return errors.New("it matches all and also names a stream, type or tag: choose one")
	case !item.All && !item.narrows():
		return errors.New("it names no stream, type or tag: use dcb.All() to match everything")
	case len(item.Types) > MaxQueryItems:
		return fmt.Errorf("its %d types are over the limit of %d", len(item.Types), MaxQueryItems)
	}
	for _, name := range item.Types {
		if err := checkName("type", name); err != nil {
			return err
		}
	}
	return errors.Join(checkOptionalName("stream", item.Stream), checkTags(item.Tags))
}

func checkTags(tags []Tag) error {
	tracing := 0
	for _, tag := range tags {
		if err := checkName("tag", string(tag)); err != nil {
			return err
		}
		if strings.IndexByte(string(tag), ':') == len(tag)-1 {
			return fmt.Errorf("tag %.80q has an empty entity id: set the id before using it", tag)
		}
		if tag.IsTracing() {
			tracing++
		}
	}
	if own := len(tags) - min(tracing, tracingTagCount); own > MaxTags {
		return fmt.Errorf("its %d tags are over the limit of %d", own, MaxTags)
	}
	return nil
}

func checkName(what, name string) error {
	if name == "" {
		return fmt.Errorf("a %s cannot be empty", what)
	}
	return checkOptionalName(what, name)
}

func checkOptionalName(what, name string) error {
	switch {
	case len(name) > MaxNameBytes:
		return fmt.Errorf("%s %.40q… has %d bytes, over the limit of 1 KiB: shorten or hash it", what, name, len(name))
	case strings.IndexByte(name, 0) >= 0:
		return fmt.Errorf("%s %.80q holds a NUL byte: encode binary ids as text", what, name)
	case !utf8.ValidString(name):
		return fmt.Errorf("%s %.80q is not valid UTF-8: encode binary ids as text", what, name)
	}
	return nil
}
