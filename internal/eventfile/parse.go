package eventfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

type field struct {
	name  string
	value json.RawMessage
}

// parse reads a line that is not blank. It checks the form of each field; what
// a store allows in it is checked for the whole append.
func parse(line []byte) (Event, error) {
	fields, err := splitFields(line)
	if err != nil {
		return Event{}, err
	}
	find := func(name string) json.RawMessage {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); i >= 0 {
			return fields[i].value
		}
		return nil
	}
	// First, since a later format explains whatever else is strange.
	if err := checkFormat(find("format")); err != nil {
		return Event{}, err
	}
	var event Event
	for i, f := range fields {
		if slices.ContainsFunc(fields[:i], func(earlier field) bool { return earlier.name == f.name }) {
			return Event{}, fmt.Errorf("field %.40q is given twice: keep one", f.name)
		}
		if err := event.set(f); err != nil {
			return Event{}, err
		}
	}
	switch {
	case event.Type == "":
		return Event{}, errors.New(`"type" is missing or empty: name the event's type`)
	case find("tags") == nil:
		return Event{}, errors.New(`"tags" is missing: write "tags":[] for an event without any`)
	case event.Data == nil:
		return Event{}, errors.New(`"data" is missing: write "data":{} for an event without any`)
	}
	return event, event.restoreLayout(find("dataText"))
}

// splitFields keeps the names' case, their repeats and the values' bytes, all of
// which decoding into a struct or a map would lose.
func splitFields(line []byte) ([]field, error) {
	if bytes.HasPrefix(line, []byte("SQLite format 3\x00")) {
		return nil, errors.New("it begins a store or a backup, not an export: use `duly restore`, or import what `duly export` makes of it")
	}
	if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
		return nil, errors.New("it is not text in UTF-8: save the file as UTF-8, uncompressed")
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	if token, _ := decoder.Token(); token == json.Delim('[') {
		return nil, errors.New("it is a JSON array, not an object: put one event on each line, as `jq -c '.[]'` does")
	} else if token != json.Delim('{') {
		return nil, fmt.Errorf(`%.40q is not a JSON object: write {"type":…,"tags":[…],"data":…}`, line)
	}
	var fields []field
	for decoder.More() {
		token, err := decoder.Token()
		var f field
		if f.name, _ = token.(string); err == nil {
			err = decoder.Decode(&f.value)
		}
		if err != nil {
			return nil, notJSON(err)
		}
		fields = append(fields, f)
	}
	if _, err := decoder.Token(); err != nil {
		return nil, notJSON(err)
	}
	if rest := bytes.TrimLeft(line[decoder.InputOffset():], whiteSpace); len(rest) > 0 {
		return nil, fmt.Errorf("%.20q follows the event: put one event on each line, ended by LF or CRLF and no comma", rest)
	}
	return fields, nil
}

func notJSON(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it ends in the middle of an event: the file is cut short, or its events span lines, which `jq -c .` mends")
	}
	return fmt.Errorf("it is not valid JSON: %w", err)
}

func (e *Event) set(f field) (err error) {
	switch f.name {
	case "format", "dataText":
	case "position":
		_, err = f.count(0, 1<<63-1)
	case "id":
		e.ID, err = f.id()
	case "time":
		e.Time, err = f.time()
	case "stream":
		e.Stream, err = f.text()
	case "type":
		e.Type, err = f.text()
	case "version":
		var version int64
		version, err = f.count(1, 1<<31-1)
		e.Version = int(version)
	case "tags":
		e.Tags, err = f.tags()
	case "key":
		e.Key, err = f.text()
	case "fingerprint":
		var text string
		text, err = f.text()
		e.Fingerprint = idempotency.Fingerprint(text)
	case "data":
		e.Data = f.value
	default:
		return fmt.Errorf("there is no field %.40q: use type, tags, data, id, time, stream, version and key, "+
			"in lower case, and put the rest in data", f.name)
	}
	return err
}

func checkFormat(value json.RawMessage) error {
	number, err := field{"format", value}.count(1, 1<<31-1)
	if number > format {
		return fmt.Errorf("it has format %d, newer than this build's %d: upgrade Duly", number, format)
	}
	return err
}

// restoreLayout gives the payload back the white space that cannot stand on a line.
func (e *Event) restoreLayout(dataText json.RawMessage) error {
	text, err := field{"dataText", dataText}.text()
	if text == "" {
		return err
	}
	want, _ := compact(e.Data)
	if got, err := compact([]byte(text)); err != nil || !bytes.Equal(got, want) {
		return errors.New(`"dataText" and "data" hold different payloads: remove "dataText" if you have changed "data"`)
	}
	e.Data = []byte(text)
	return nil
}

// validate is [dcb.ValidateAppend] with only the cause for its text.
func validate(request dcb.AppendRequest) error {
	if err := dcb.ValidateAppend(request); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), dcb.ErrInvalid.Error()+": "))
	}
	return nil
}
