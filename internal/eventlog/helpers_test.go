package eventlog

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
)

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "store.db") }

func openAt(t testing.TB, path string, options Options) *Log {
	t.Helper()
	l, err := Open(t.Context(), path, options)
	succeed(t, err)
	t.Cleanup(func() { succeed(t, l.Close()) })
	return l
}

func openFresh(t testing.TB) *Log { return openAt(t, newPath(t), Options{NoSync: true}) }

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

func store(t testing.TB, l *Log, events ...dcb.Record) {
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

func wantTypes(t *testing.T, l *Log, query dcb.Query, want ...string) {
	t.Helper()
	var got []string
	for _, record := range readWhole(t, l, dcb.ReadRequest{Query: query}) {
		got = append(got, record.Type)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%+v selects %v, want %v", query, got, want)
	}
}

// startAppend returns a function that waits for the append's error.
func startAppend(ctx context.Context, l *Log, request dcb.AppendRequest) func() error {
	done := make(chan error, 1)
	go func() {
		_, err := l.Append(ctx, request)
		done <- err
	}()
	return func() error { return <-done }
}

// onWriter runs SQL on the writing connection, outside any transaction.
func onWriter(t *testing.T, l *Log, sql string) {
	t.Helper()
	l.writer.mu.Lock()
	defer l.writer.mu.Unlock()
	succeed(t, l.writer.conn.Script(sql))
}
