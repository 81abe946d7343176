package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/policy"
)

func withPayloads(payloads ...string) (records []dcb.Record) {
	for _, payload := range payloads {
		records = append(records, dcb.Record{
			Envelope: dcb.Envelope{Type: "Raw", Tags: []dcb.Tag{"a:1", "a:1", "名前:\n\"\\"}},
			Data:     []byte(payload),
		})
	}
	return records
}

func everything(t *testing.T, store dcb.Reader) (records []dcb.Record) {
	t.Helper()
	for record, err := range dcb.ReadAll(t.Context(), store, dcb.ReadRequest{Query: dcb.All()}) {
		Must(t, err)
		records = append(records, record)
	}
	return records
}

func TestExportImportExportGiveTheSameEvents(t *testing.T) {
	from, to := newPath(t), newPath(t)
	source := openStore(t, from)
	group := dcb.AppendRequest{Key: "pay:1", Fingerprint: "first", Events: withPayloads("1", "2", "3")}
	results, err := source.Append(t.Context(), group,
		dcb.AppendRequest{Events: withPayloads(
			`{"n":123456789012345678901234567890,"f":1.10,"e":1E400}`, `null`,
			`{"b":1, "a":2,"a":"<&>\u2028\ud800"}`,
			" [\r\n\t1 ]\n", `"`+strings.Repeat("é", dcb.MaxPayloadBytes/2-1)+`"`)},
		dcb.AppendRequest{Key: "one", Events: []dcb.Record{{Data: []byte("{}"), Envelope: dcb.Envelope{
			Type: "duly.Instruction", Stream: dcb.SystemStream, Version: 3,
			Time: time.Date(1901, 2, 3, 4, 5, 6, 7, time.FixedZone("", 3600)),
		}}}})
	Must(t, err)

	export := onFile(t, from).ok("export")
	Equal(t, "events --json", onFile(t, from).ok("events", "--json") == export, true)
	target := onFile(t, to).reading(export)
	Equal(t, "the summary", target.ok("import", "-"), "stored 9 events, skipped 0 already there\n")
	Equal(t, "the second summary", target.ok("import", "-", "--json"), `{"stored":0,"skipped":9,"anonymous":0}`+"\n")
	Equal(t, "the second export", target.ok("export") == export, true)
	target.ok("verify")

	copied := openStore(t, to)
	Equal(t, "the difference", cmp.Diff(everything(t, source), everything(t, copied)), "")
	group.Events = group.Events[:1]
	repeat, err := copied.Append(t.Context(), group)
	Must(t, err)
	results[0].Duplicate = true
	Equal(t, "the difference in a repeat", cmp.Diff(results[0], repeat[0]), "")
	group.Fingerprint = "second"
	_, err = copied.Append(t.Context(), group)
	Equal(t, "a reused key is refused", errors.Is(err, idempotency.ErrKeyReused), true)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func TestAnExportEndsAtTheHeadItBeganWith(t *testing.T) {
	path := newPath(t)
	store := openStore(t, path)
	Put(t, store, Many("j", 2100)...)
	var export strings.Builder
	Equal(t, "the exit code", onFile(t, path).runTo(t.Context(), writerFunc(func(data []byte) (int, error) {
		Put(t, store, Noise{})
		return export.Write(data)
	}), io.Discard, "export"), exitDone)
	Equal(t, "the number of lines", strings.Count(export.String(), "\n"), 2100)

	var stderr strings.Builder
	full := writerFunc(func([]byte) (int, error) { return 0, errors.New("no space left") })
	Equal(t, "the exit code on a full disk", onFile(t, path).runTo(t.Context(), full, &stderr, "export"), exitFailed)
	contains(t, stderr.String(), "incomplete: no space left")
}

func line(data int, fields string) string {
	return fmt.Sprintf(`{"type":"A","tags":["a:1"],"data":%d%s}`+"\n", data, fields)
}

const (
	firstID = `,"id":"01KJP8Q0A0M3V7T2X9RZ4B6C5D"`
	otherID = `,"id":"01KJP8Q0A0M3V7T2X9RZ4B6C5E"`
)

func TestABadLineLateInALongFileStoresNothing(t *testing.T) {
	path := newPath(t)
	s, long := onFile(t, path), strings.Repeat(line(0, ""), 1500)
	s.reading(long+"{oops\n").fails(exitInvalid, "line 1501: it is not valid JSON", "import", "-")
	nothingBeside(t, path)
	s.reading(line(1, firstID)).ok("import", "-")
	s.reading(long+line(2, firstID)).fails(exitInvalid, "Nothing was stored", "import", "-")
	Same(t, "positions", positions(t, s.ok("export")), 1)
}

func TestAClashIsABadLine(t *testing.T) {
	known := line(1, firstID+`,"time":"2026-03-02T14:05:00Z"`) +
		line(1, `,"key":"k","fingerprint":"f"`) +
		line(1, `,"key":"g/1"`) + line(2, `,"key":"g/2"`)
	for bad, words := range map[string]string{
		line(2, firstID): `differs in "data"`,
		line(1, firstID+`,"time":"2026-03-02T14:05:01Z"`):                 `differs in "time"`,
		line(1, firstID+`,"version":2`):                                   `differs in "version"`,
		line(1, firstID+`,"stream":"s"`):                                  `differs in "stream"`,
		line(1, firstID+`,"key":"new"`):                                   `differs in "key"`,
		strings.Replace(line(1, firstID), "a:1", "a:2", 1):                `differs in "tags"`,
		strings.Replace(line(1, firstID), `"A"`, `"B"`, 1):                `differs in "type"`,
		line(2, `,"key":"k"`):                                             `key "k" is taken`,
		line(1, otherID+`,"key":"k"`):                                     `differs in "id"`,
		line(1, `,"key":"k","fingerprint":"g"`):                           `differs in "fingerprint"`,
		line(1, `,"key":"g"`):                                             "in an append of 2 where this has 1",
		line(1, `,"key":"g/1"`) + line(3, `,"key":"g/2"`):                 `differs in "data"`,
		line(1, otherID+`,"key":"h/1"`) + line(1, otherID+`,"key":"h/2"`): "is taken by line",
	} {
		path := newPath(t)
		s := onFile(t, path)
		s.reading(known+bad).fails(exitInvalid, words, "import", "-")
		nothingBeside(t, path)
		s.reading(known).ok("import", "-")
		s.reading(line(0, "")+bad).fails(exitInvalid, words, "import", "-")
		Same(t, "positions", positions(t, s.ok("export")), 1, 2, 3, 4)
	}
}

func TestOnlyEventsWithoutIDOrKeyAreStoredAgain(t *testing.T) {
	s := onFile(t, newPath(t)).reading(line(1, firstID) + line(2, `,"key":"k"`) + line(3, "") + line(1, firstID) + line(2, `,"key":"k"`))
	stdout, stderr := s.exits(exitDone, "import", "-")
	contains(t, stdout+stderr, "stored 3 events, skipped 2", "1 event had neither id nor key")
	contains(t, s.ok("import", "-"), "stored 1 event, skipped 4")
	stored := decodeLines[dcb.Record](t, s.ok("export"))[2]
	Equal(t, "the defaults", fmt.Sprint(stored.Stream, stored.Version, len(stored.ID), stored.Time.Year() > 2000), "domain1 26 true")
}

func TestWhatAnImportMeansForPolicies(t *testing.T) {
	from := newPath(t)
	source := openStore(t, from)
	app := Build(t, source, duly.Config{}, noting(policy.FromNowOn))
	Must(t, app.Start(t.Context()))
	Put(t, source, Added{Job: "handled"})
	await[note](t, source, 1)
	Must(t, app.Stop(t.Context()))
	Put(t, source, Added{Job: "waiting"})
	export := onFile(t, from).ok("export")

	for start, want := range map[policy.Start][]note{
		policy.FromTheBeginning: {"handled", "waiting", "new"},
		policy.FromNowOn:        {"handled", "new"},
	} {
		to := newPath(t)
		onFile(t, to).reading(export).ok("import", "-")
		store := openStore(t, to)
		Must(t, Build(t, store, duly.Config{}, noting(start)).Start(t.Context()))
		Put(t, store, Added{Job: "new"})
		Same(t, string(start), await[note](t, store, len(want)), want...)
	}
}
