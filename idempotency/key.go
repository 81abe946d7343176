// Package idempotency names a piece of work so that doing it again changes
// nothing: keys for appends and outside calls, fingerprints that catch a key
// reused for other content, and entity ids derived from an event.
package idempotency

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Key identifies one append in the whole store. Derive it from what the work
// is about, never from the attempt, the time or a random source.
//
// Its parts are escaped, so different parts never make the same key and the
// text is safe in an HTTP header. A bad part makes a key whose [Key.Err] says
// why, and whatever is given that key returns the same error.
type Key struct {
	text    string
	problem string
}

// NewKey makes a key of one or more parts, none of them empty.
func NewKey[S ~string](first S, more ...S) Key {
	key := Key{}.join("", string(first))
	for _, part := range more {
		key = key.With(string(part))
	}
	return key
}

// With returns the key extended by a text part.
func (k Key) With(part string) Key { return k.join(":", part) }

// WithInt returns the key extended by a number, such as an attempt's.
func (k Key) WithInt(part int) Key { return k.With(strconv.Itoa(part)) }

// At returns the key tied to the event with the given id, as "<key>@<id>".
func (k Key) At(eventID string) Key { return k.join("@", eventID) }

// String returns the key as it is stored, or "" for a key that has an error.
func (k Key) String() string { return k.text }

// Err says why the key cannot be used, or returns nil.
func (k Key) Err() error {
	switch {
	case k.problem != "":
		return errors.New(k.problem)
	case k.text == "":
		return errors.New("the idempotency key is empty: make one with idempotency.NewKey")
	}
	return nil
}

func (k Key) join(separator, part string) Key {
	switch {
	case k.text == "" && separator != "":
		// A key that is bad or was never made stays so: extended, it would collide with others.
		return k
	case part == "":
		return Key{problem: fmt.Sprintf("idempotency key %.80q has an empty part: check that the id it is made from is set",
			k.text+separator)}
	case strings.ContainsRune(part, 0) || !utf8.ValidString(part):
		return Key{problem: fmt.Sprintf("idempotency key part %.80q holds NUL or invalid UTF-8: encode binary ids as text", part)}
	}
	return Key{text: k.text + separator + url.QueryEscape(part)}
}
