package maintenance

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
)

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "store.db") }

func openAt(t testing.TB, path string, options eventlog.Options) *eventlog.Log {
	t.Helper()
	l, err := eventlog.Open(t.Context(), path, options)
	succeed(t, err)
	t.Cleanup(func() { succeed(t, l.Close()) })
	return l
}

func openFresh(t testing.TB) *eventlog.Log {
	return openAt(t, newPath(t), eventlog.Options{NoSync: true})
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFailure(t *testing.T, err, kind error, words string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want %v saying %q", err, kind, words)
	}
}

func recordOf(name string, tags ...dcb.Tag) dcb.Record {
	return dcb.Record{Envelope: dcb.Envelope{Type: name, Tags: tags}, Data: []byte(`{"cents":1250,"reference":"INV-2041"}`)}
}

func bulky(name string, bytes int) dcb.Record {
	record := recordOf(name)
	record.Data = []byte(`"` + strings.Repeat("x", bytes-2) + `"`)
	return record
}

func requestOf(events ...dcb.Record) dcb.AppendRequest { return dcb.AppendRequest{Events: events} }

func store(t testing.TB, l *eventlog.Log, events ...dcb.Record) {
	t.Helper()
	for part := range slices.Chunk(events, dcb.MaxAppendEvents) {
		_, err := l.Append(t.Context(), requestOf(part...))
		succeed(t, err)
	}
}

func readWhole(t testing.TB, reader dcb.Reader, request dcb.ReadRequest) (records []dcb.Record) {
	t.Helper()
	for record, err := range dcb.ReadAll(t.Context(), reader, request) {
		succeed(t, err)
		records = append(records, record)
	}
	return records
}
