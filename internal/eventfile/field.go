package eventfile

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
)

// absent is true of null too, which is how many programs write "none".
func (f field) absent() bool { return f.value == nil || string(f.value) == "null" }

func (f field) wrong(want string) error {
	return fmt.Errorf("%q is %.60s: write %s", f.name, []byte(f.value), want)
}

func (f field) count(least, most int64) (int64, error) {
	if f.absent() {
		return 0, nil
	}
	number, err := strconv.ParseInt(string(f.value), 10, 64)
	if err != nil || number < least || number > most {
		return 0, f.wrong(fmt.Sprintf("a whole number from %d, without quotes", least))
	}
	return number, nil
}

func (f field) text() (text string, err error) {
	if f.absent() {
		return "", nil
	}
	if json.Unmarshal(f.value, &text) != nil {
		return "", f.wrong("a string")
	}
	return text, f.checkEscapes(text)
}

func (f field) tags() (tags []dcb.Tag, err error) {
	if json.Unmarshal(f.value, &tags) != nil {
		return nil, f.wrong(`a list of strings, such as ["account:a-17"]`)
	}
	for _, tag := range tags {
		if err := f.checkEscapes(string(tag)); err != nil {
			return nil, err
		}
	}
	return tags, nil
}

// wholeEscapes matches JSON in which every escaped surrogate has its other half.
var wholeEscapes = regexp.MustCompile(`^(?:[^\\]|\\[^u]|\\u(?i:d[89ab]..\\ud[c-f]..|d[0-7]..|[^d]...))*$`)

// checkEscapes refuses a name that decoding has changed without a word.
func (f field) checkEscapes(decoded string) error {
	if strings.ContainsRune(decoded, utf8.RuneError) && !wholeEscapes.Match(f.value) {
		return f.wrong("whole characters, not half of a surrogate pair")
	}
	return nil
}

func (f field) id() (dcb.EventID, error) {
	text, err := f.text()
	if f.absent() {
		return "", nil
	}
	id, parseErr := ulid.ParseStrict(text)
	if err != nil || parseErr != nil {
		return "", f.wrong(`a ULID of 26 letters and digits, or leave it out and give the old id as "key"`)
	}
	return dcb.EventID(id.String()), nil
}

func (f field) time() (time.Time, error) {
	if f.absent() {
		return time.Time{}, nil
	}
	text, _ := f.text()
	// RFC 3339 allows lower case, and a space between date and time.
	moment, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1))
	switch {
	case err != nil:
		return time.Time{}, f.wrong(`RFC 3339 with an offset, such as "2026-03-02T14:05:00Z" or "2026-03-02T15:05:00+01:00"`)
	case !time.Unix(0, moment.UnixNano()).Equal(moment):
		return time.Time{}, f.wrong("a time in the years 1678 to 2261, or leave it out")
	}
	return moment.UTC(), nil
}
