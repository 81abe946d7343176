package request

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxIDBytes keeps every key that is derived from an id within the store's
	// 1 KiB, even if each byte must be escaped as three.
	maxIDBytes   = 256
	maxTextBytes = 1 << 10
)

// fields hands out the members of a JSON object, and remembers the first problem.
type fields struct {
	unread map[string]json.RawMessage
	// canonical holds the values read, free of the JSON's spacing, order and escapes.
	canonical []byte
	err       error
}

// readFields walks the object itself because json.Unmarshal lets a second
// "cents" silently replace the first.
func readFields(data []byte) (*fields, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("not UTF-8 text: save it as UTF-8")
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("not one complete JSON object: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	opening, _ := decoder.Token()
	if opening != json.Delim('{') {
		return nil, errors.New(`not one JSON object: write {"command":…}`)
	}
	f := &fields{unread: map[string]json.RawMessage{}}
	for decoder.More() {
		token, _ := decoder.Token() // the syntax was checked above
		name, _ := token.(string)
		if f.has(name) {
			return nil, fmt.Errorf("field %.40q is given twice", name)
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		f.unread[name] = value
	}
	return f, nil
}

func (f *fields) has(name string) bool { return f.unread[name] != nil }

func (f *fields) fail(format string, args ...any) { f.err = cmp.Or(f.err, fmt.Errorf(format, args...)) }

func (f *fields) take(name string) json.RawMessage {
	if !f.has(name) {
		f.fail("field %q is missing", name)
	}
	defer delete(f.unread, name)
	return f.unread[name]
}

func (f *fields) text(name string) string {
	var text *string
	value := f.take(name)
	if err := json.Unmarshal(value, &text); err != nil || text == nil {
		f.fail("field %q must be a string, in double quotes", name)
		return ""
	}
	if len(*text) > maxTextBytes {
		f.fail("field %q is too long, at %d bytes: an id may have %d, a reason %d", name, len(*text), maxIDBytes, maxTextBytes)
	}
	f.canonical = fmt.Appendf(f.canonical, "%d:%s", len(*text), *text)
	return *text
}

func (f *fields) id(name string) string {
	id := f.text(name)
	f.err = cmp.Or(f.err, checkID(fmt.Sprintf("field %q", name), id))
	return id
}

func (f *fields) cents() int64 {
	value := string(f.take("cents"))
	cents, err := strconv.ParseInt(value, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		f.fail(`field "cents" is out of range: it must fit in 64 bits`)
	case err != nil:
		f.fail(`field "cents" must be a whole number such as 1250, without quotes, point or exponent, not %#.40q`, value)
	}
	f.canonical = fmt.Appendf(f.canonical, "%d;", cents)
	return cents
}

// finish returns the first problem, of which a field that nobody read is one.
func (f *fields) finish() error {
	if f.err == nil && len(f.unread) > 0 {
		return fmt.Errorf("this command has no field %.40q", slices.Min(slices.Collect(maps.Keys(f.unread))))
	}
	return f.err
}

func checkID(what, id string) error {
	// Broken escapes all decode as RuneError, which would make different ids one.
	unfit := func(r rune) bool { return unicode.IsControl(r) || r == utf8.RuneError }
	switch {
	case id == "":
		return fmt.Errorf("%s is empty", what)
	case len(id) > maxIDBytes:
		return fmt.Errorf("%s has %d bytes, over the limit of %d", what, len(id), maxIDBytes)
	case strings.ContainsFunc(id, unfit):
		return fmt.Errorf("%s holds a control character or invalid Unicode: %.40q", what, id)
	case strings.TrimSpace(id) != id:
		return fmt.Errorf("%s begins or ends with a space: %.40q", what, id)
	}
	return nil
}
