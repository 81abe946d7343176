// Package fastjson reads the payloads and snapshots that encoding/json wrote, to
// the same values and several times faster, and finds types that would not survive that.
package fastjson

import (
	"bytes"

	gojson "github.com/goccy/go-json"
)

// Unmarshal is encoding/json's for a type that passes [Check], except that it
// also takes a plus sign before a quoted number, and really does reuse the
// bytes that UnmarshalText is told to copy.
func Unmarshal[T any](data []byte, into *T) error { return gojson.Unmarshal(data, into) }

// Mangled reports whether encoding/json replaced bytes that were not UTF-8. It
// writes those as an escape, and a real replacement character as it is.
func Mangled(encoded []byte) bool {
	escape := []byte(`\ufffd`)
	return bytes.Contains(encoded, escape) && bytes.Contains(bytes.ReplaceAll(encoded, []byte(`\\`), nil), escape)
}
