package eventfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

const (
	anID = "01KJP8Q0A0M3V7T2X9RZ4B6C5D"
	// frozen must never change: files like it are in people's archives.
	frozen = `{"format":1,"position":7,"id":"` + anID + `","time":"2026-03-02T14:05:00.000000001Z",` +
		`"stream":"fees","type":"Charged","version":2,` +
		`"tags":["account:<a>&b"],"key":"pay:1","fingerprint":"f1",` +
		`"dataText":"{\n \"n\": 12345678901234567890.10}\n","data":{"n":12345678901234567890.10}}` + "\n"
)

func readAll(r io.Reader) (requests []ops.ImportRequest, err error) {
	for request, err := range Read(r) {
		if err != nil {
			return nil, err
		}
		requests = append(requests, request)
	}
	return requests, nil
}

func mustRead(t *testing.T, text string) []ops.ImportRequest {
	t.Helper()
	requests, err := readAll(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return requests
}

func with(fields string) string { return `{"type":"A","tags":[],"data":{},` + fields + "}\n" }

func TestTheFormatIsFrozen(t *testing.T) {
	record := dcb.Record{Data: []byte("{\n \"n\": 12345678901234567890.10}\n"), Envelope: dcb.Envelope{
		ID: anID, Time: time.Date(2026, 3, 2, 14, 5, 0, 1, time.UTC),
		Stream: "fees", Type: "Charged", Version: 2, Tags: []dcb.Tag{"account:<a>&b"},
	}}
	want := []ops.ImportRequest{{
		Events: []dcb.Record{record}, Key: "pay:1", Fingerprint: "f1",
		Lines: []int64{1},
	}}
	if diff := cmp.Diff(want, mustRead(t, frozen)); diff != "" {
		t.Error(diff)
	}
	record.Position, record.Key = 7, "pay:1"
	var out bytes.Buffer
	if err := Write(&out, Event{record, "f1"}); err != nil || out.String() != frozen {
		t.Errorf("wrote %s (%v), want %s", &out, err, frozen)
	}
}

func TestOrdinaryVariantsReadTheSame(t *testing.T) {
	const line = `{"type":"口座開設","tags":["حساب:۱"],"data":{"a":1},"id":"` + anID + `","time":"2026-03-02T14:05:00Z"}`
	clean := line + "\n" + with(`"key":"k"`)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"no last newline": strings.TrimSpace(clean),
		"blank lines":     "\n \t\n" + strings.ReplaceAll(clean, "\n", "\n\r\n"),
		"byte order mark": "\ufeff" + strings.Replace(clean, "\n", "\n\ufeff", 1),
		"key order":       line + "\n" + `  { "key" : "k", "data" : {} , "tags" : [ ], "type" : "A" }  `,
		"escapes":         strings.Replace(clean, "口", `\u53e3`, 1),
		"lower case":      strings.NewReplacer(anID, strings.ToLower(anID), "T14:05:00Z", "t14:05:00z").Replace(clean),
		"offset":          strings.Replace(clean, "T14:05:00Z", " 19:35:00.000+05:30", 1),
		"nulls": line + "\n" + `{"type":"A","tags":null,"data":{},"key":"k",` +
			`"id":null,"time":null,"stream":null,"version":null,"position":null}`,
	} {
		ignoreLines := cmpopts.IgnoreFields(ops.ImportRequest{}, "Lines")
		diff := cmp.Diff(mustRead(t, clean), mustRead(t, text), ignoreLines, cmpopts.EquateEmpty())
		if diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestNumberedKeysMakeOneAppend(t *testing.T) {
	var got []string
	text := with(`"key":"a/1"`) + "\n" + with(`"key":"a/2","fingerprint":"f"`) +
		with(`"key":"b/1"`) + with(`"key":"b/2"`) + with(`"key":"c d"`) + with(`"key":""`)
	for _, request := range mustRead(t, text) {
		got = append(got, fmt.Sprint(request.Key, " ", request.Fingerprint, request.Lines))
	}
	if diff := cmp.Diff([]string{"a f[1 3]", "b [4 5]", "c d [6]", " [7]"}, got); diff != "" {
		t.Error(diff)
	}
}

var badFiles = map[string]string{
	`{"tags":[],"data":1}`:                      `line 1: "type" is missing`,
	`{"type":"A","data":1}`:                     `"tags" is missing`,
	`{"type":"A","tags":[]}`:                    `"data" is missing`,
	`{"Type":"A","tags":[],"data":1}`:           `no field "Type"`,
	`{"type":"A","tags":"a:1","data":1}`:        `"tags" is "a:1": write a list`,
	`{"type":"A","tags":[null],"data":1}`:       "a tag cannot be empty",
	`{"type":"A","tags":["account:"],"data":1}`: "empty entity id",
	`{"type":"A\ud800","tags":[],"data":1}`:     "surrogate",
	`{"type":"A","tags":["\udc00"],"data":1}`:   "surrogate",
	`{"type":"A\u0000","tags":[],"data":1}`:     "NUL",
	`{"type":7,"tags":[],"data":1}`:             `"type" is 7: write a string`,
	`{"type":"A","tags":[],"data":{"a":`:        "cut short",
	"{\n" + `"type":"A"}`:                       "span lines",
	`{'type':'A'}`:                              "not valid JSON",
	`[{"type":"A"}]`:                            "JSON array",
	"type,tags,data":                            "not a JSON object",
	"\xff\xfe{\x00":                             "save the file as UTF-8",
	`{"type":"A","tags":[],"data":1},`:          `"," follows the event`,
	"\n\n" + with(`"timestamp":1`):              `line 3: there is no field "timestamp"`,
	with(`"type":"B"`):                          `"type" is given twice`,
	with(`"id":"6f1c0a52-7d5e-4c1b"`):           "write a ULID",
	with(`"id":""`):                             "write a ULID",
	with(`"time":"2026-03-02T14:05:00"`):        "with an offset",
	with(`"time":1772460300`):                   "RFC 3339",
	with(`"time":"0001-01-01T00:00:00Z"`):       "1678 to 2261",
	with(`"version":0`):                         "whole number from 1",
	with(`"version":"2"`):                       "without quotes",
	with(`"novelty":1,"format":2`):              "upgrade Duly",
	with(`"fingerprint":"f"`):                   "needs an idempotency key",
	with(`"dataText":"[ ]"`):                    "different payloads",
	with(`"key":"orders/17"`):                   "%2F",
	with(`"key":"a/1"`) + with(`"key":"b"`):     `line 1: key "a/1" is not in a run`,
	with(`"key":"a/1"`) + with(`"key":"a/3"`):   `line 2: key "a/3" is not in a run`,
	with(`"key":"a"`) + with(`"key":"a/2"`):     `line 2: key "a/2" is not in a run`,
	with(`"key":"a/1","fingerprint":"f"`) + with(`"key":"a/2","fingerprint":"g"`): "line 2: its fingerprint differs",
}

func wantBadLine(t *testing.T, r io.Reader, words string) {
	t.Helper()
	_, err := readAll(r)
	if _, ok := errors.AsType[*ops.LineError](err); !ok || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a bad line with %q", err, words)
	}
}

func TestABadLineIsNamedWithItsCause(t *testing.T) {
	for text, words := range badFiles {
		wantBadLine(t, strings.NewReader(text), words)
	}
}

type endless struct{ read int }

func (e *endless) Read(buffer []byte) (int, error) {
	e.read += len(buffer)
	return copy(buffer, bytes.Repeat([]byte("x"), len(buffer))), nil
}

func TestLimitsAreEnforcedWithoutReadingOn(t *testing.T) {
	source := &endless{}
	wantBadLine(t, io.MultiReader(strings.NewReader(with(`"key":"k"`)), source), "line 2: it is over the limit of 8 MiB")
	if source.read > MaxLineBytes+2 {
		t.Errorf("read %d bytes of an endless line", source.read)
	}
	oversized := `{"type":"A","tags":[],"data":"` + strings.Repeat("x", dcb.MaxPayloadBytes) + `"}`
	wantBadLine(t, strings.NewReader(oversized), "over the limit of 1 MiB")
	var run strings.Builder
	for i := range dcb.MaxAppendEvents + 1 {
		run.WriteString(with(fmt.Sprintf(`"key":"k/%d"`, i+1)))
	}
	wantBadLine(t, strings.NewReader(run.String()), "line 10001: the events under key")
}

func TestAFailedReadIsNoEndOfFile(t *testing.T) {
	broken := errors.New("the disk failed")
	if _, err := readAll(io.MultiReader(strings.NewReader(with(`"key":"k"`)+`{"ty`), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
}

// Whatever is accepted is a valid append, and reads the same once it is written.
func FuzzRead(f *testing.F) {
	f.Add(frozen + with(`"key":"a/1"`) + with(`"key":"a/2"`) + `{"type":"\ud83d\ude00\ufffd","tags":["a"],"data":null}`)
	for text := range badFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		requests, err := readAll(strings.NewReader(text))
		if _, ok := errors.AsType[*ops.LineError](err); err != nil && !ok {
			t.Fatalf("the error names no line: %v", err)
		}
		var out bytes.Buffer
		for _, request := range requests {
			toAppend := dcb.AppendRequest{Events: request.Events, Key: request.Key, Fingerprint: request.Fingerprint}
			if err := dcb.ValidateAppend(toAppend); err != nil {
				t.Fatal(err)
			}
			for i := range request.Events {
				record := &request.Events[i]
				record.ID, record.Version = anID, max(record.Version, 1)
				if record.Time.IsZero() {
					record.Time = time.Unix(1, 0)
				}
				event := Event{*record, request.Fingerprint}
				if event.Key = request.Key; len(request.Events) > 1 {
					event.Key += fmt.Sprint("/", i+1)
				}
				if err := Write(&out, event); err != nil {
					t.Fatal(err)
				}
			}
		}
		ignoreLines := cmpopts.IgnoreFields(ops.ImportRequest{}, "Lines")
		if diff := cmp.Diff(requests, mustRead(t, out.String()), ignoreLines, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	})
}
