package consoleapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"unicode/utf8"
)

// params reads the parameters of a URL, and keeps the first mistake.
type params struct {
	values url.Values
	err    error
}

// parseParams refuses unknown names, since a misspelt filter would select everything.
func parseParams(rawQuery string, known ...string) *params {
	values, err := url.ParseQuery(rawQuery)
	p := &params{values: values}
	if err != nil {
		p.fail("the URL's parameters cannot be read (%v): percent-encode them", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			p.fail("there is no parameter %.40q: use %q", name, known)
		}
	}
	return p
}

func (p *params) fail(format string, args ...any) {
	if p.err == nil {
		p.err = Errorf(Invalid, format, args...)
	}
}

func (p *params) text(name string) string {
	if len(p.values[name]) > 1 {
		p.fail("parameter %q is given %d times: give it once", name, len(p.values[name]))
	}
	return p.values.Get(name)
}

func (p *params) required(name string) string {
	text := p.text(name)
	if text == "" {
		p.fail("parameter %q is required", name)
	}
	return text
}

func (p *params) number(name string, limit int64) int64 {
	text := p.text(name)
	if text == "" {
		return 0
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < 0 || number > limit {
		p.fail("parameter %q is %.40q: give a whole number from 0 to %d", name, text, limit)
	}
	return number
}

func (p *params) flag(name string) bool {
	text := p.text(name)
	if text != "" && text != "true" && text != "false" {
		p.fail("parameter %q is %.40q: give true or false", name, text)
	}
	return text == "true"
}

// DecodeStrictly reads exactly one JSON value that has no unknown fields.
func DecodeStrictly[T any](data []byte) (value T, err error) {
	if !utf8.Valid(data) {
		return value, errors.New("it is not valid UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
		return value, errors.New("it is empty")
	} else if err != nil {
		return value, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return value, errors.New("more text follows the JSON value")
	}
	return value, nil
}
