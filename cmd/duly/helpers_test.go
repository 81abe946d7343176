package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/policy"
)

// A shell runs the program in this process.
type shell struct {
	t     *testing.T
	flags []string
	stdin string
	env   map[string]string
}

func onFile(t *testing.T, path string) shell { return shell{t: t, flags: []string{"--db", path}} }

func (s shell) reading(stdin string) shell {
	s.stdin = stdin
	return s
}

func (s shell) runTo(ctx context.Context, stdout, stderr io.Writer, args ...string) int {
	return run(ctx, append(args, s.flags...), environment{
		stdin: strings.NewReader(s.stdin), stdout: stdout, stderr: stderr, getenv: func(name string) string { return s.env[name] },
	})
}

func (s shell) exits(want int, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, errs bytes.Buffer
	if code := s.runTo(s.t.Context(), &out, &errs, args...); code != want {
		s.t.Fatalf("duly %q exits with %d, want %d:\n%.2000s%s", args, code, want, &out, &errs)
	}
	return out.String(), errs.String()
}

func (s shell) ok(args ...string) string {
	s.t.Helper()
	stdout, _ := s.exits(exitDone, args...)
	return stdout
}

func (s shell) fails(code int, words string, args ...string) {
	s.t.Helper()
	_, stderr := s.exits(code, args...)
	contains(s.t, stderr, words)
}

// shows repeats a command until it prints the words: nothing signals that an
// app has published its status.
func (s shell) shows(words string, args ...string) string {
	s.t.Helper()
	var stdout bytes.Buffer
	for patience := time.After(time.Minute); ; stdout.Reset() {
		if s.runTo(s.t.Context(), &stdout, io.Discard, args...) == exitDone && strings.Contains(stdout.String(), words) {
			return stdout.String()
		}
		select {
		case <-patience:
			s.t.Fatalf("duly %q never printed %q:\n%s", args, words, &stdout)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// follow starts a command, and returns its lines and a way to interrupt it.
func (s shell) follow(args ...string) (next func() string, interrupt func() int) {
	ctx, cancel := context.WithCancel(s.t.Context())
	reader, writer := io.Pipe()
	code, lines := make(chan int, 1), bufio.NewScanner(reader)
	go func() {
		code <- s.runTo(ctx, writer, io.Discard, args...)
		_ = writer.Close()
	}()
	return func() string { lines.Scan(); return lines.Text() }, func() int { cancel(); return <-code }
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func decodeLines[T any](t *testing.T, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		Must(t, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

func positions(t *testing.T, jsonLines string) (found []dcb.Position) {
	t.Helper()
	for _, record := range decodeLines[dcb.Record](t, jsonLines) {
		found = append(found, record.Position)
	}
	return found
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "app.db") }

func openStore(t *testing.T, path string) *sqlite.Backend {
	t.Helper()
	backend, err := sqlite.Open(t.Context(), path)
	Must(t, err)
	t.Cleanup(func() { Must(t, backend.Close()) })
	return backend
}

func nothingBeside(t *testing.T, path string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(path))
	Must(t, err)
	Equal(t, "the number of files", len(entries), 0)
}

// await returns the events of type E once there are so many.
func await[E dcb.Payload](t *testing.T, store dcb.Store, count int) []E {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for head := dcb.Position(-1); ; {
		var err error
		head, err = store.Wait(ctx, head)
		Must(t, err)
		if found := Payloads[E](t, store); len(found) >= count {
			return found
		}
	}
}

// hostile would retitle a terminal, start a line and reverse the text.
const hostile = "\x1b]0;owned\a\nfake\u202e\u009b"

func wantHarmless(t *testing.T, output string) {
	t.Helper()
	if strings.ContainsAny(output, "\x1b\a\u202e\u009b") || strings.Contains(output, "\nfake") {
		t.Fatalf("the output would act on a terminal: %q", output)
	}
}

type note string

func (note) EventType() string { return "Noted" }

// noting is the policy "Note". Its command repeats whenever it is run, so a
// repeat shows in the log.
func noting(start policy.Start) *policy.Policy {
	return policy.New("Note", policy.Config{Start: start, OnRejection: policy.Stall}, policy.On(func(e dcb.Event[Added]) dcb.Command {
		if e.Data.Job == "poison" {
			panic(hostile)
		}
		return dcb.Raise(note(e.Data.Job))
	}))
}
