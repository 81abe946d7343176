//go:build unix

package sqlite_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/leader"
)

const childVariable = "DULY_SQLITE_TEST_CHILD"

func TestMain(m *testing.M) {
	if path := os.Getenv(childVariable); path != "" {
		(&puppet{path: path}).serve()
		return
	}
	os.Exit(m.Run())
}

// A puppet is the test binary as another process. It obeys lines on its
// standard input, and answers each with "ok" or an error.
type puppet struct {
	path    string
	backend *sqlite.Backend
	seen    dcb.Position
}

func (p *puppet) serve() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		verb, argument, _ := strings.Cut(lines.Text(), " ")
		if err := p.obey(context.Background(), verb, argument); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println("ok")
		}
	}
}

func (p *puppet) obey(ctx context.Context, verb, argument string) (err error) {
	number, _ := strconv.Atoi(argument)
	switch verb {
	case "ready":
	case "open":
		p.backend, err = sqlite.Open(ctx, p.path)
	case "append":
		_, err = p.backend.Append(ctx, pair(argument, 10))
	case "append-large":
		_, err = p.backend.Append(ctx, pair(argument, 500_000))
	case "look":
		p.seen, err = p.backend.Head(ctx)
	case "claim":
		request := pair(argument, 10)
		request.Key, request.Condition = "", &dcb.Condition{Query: pairQuery(argument), After: p.seen}
		_, err = p.backend.Append(ctx, request)
	case "flood":
		p.flood(ctx, argument)
	case "lead":
		var lease leader.Lease
		if lease, err = p.backend.Acquire(ctx, leader.Candidate{Lease: "mailer", Instance: argument}); err == nil {
			err = lease.Report(ctx, []byte("from "+argument))
		}
	case "limit-files":
		err = limitFiles(number)
	case "drop-root":
		if os.Geteuid() == 0 {
			err = syscall.Setuid(65534)
		}
	default:
		err = errors.New("unknown verb " + verb)
	}
	return err
}

// flood appends from several goroutines for ever, and prints each acknowledged key.
func (p *puppet) flood(ctx context.Context, prefix string) {
	for writer := range 8 {
		go func() {
			for n := 0; ; n++ {
				key := fmt.Sprintf("%s-%d-%d", prefix, writer, n)
				if _, err := p.backend.Append(ctx, pair(key, 10)); err != nil {
					panic(err)
				}
				fmt.Println(key)
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // until the test has gone
}

// limitFiles makes the disk seem full beyond the given size; 0 lifts the limit.
func limitFiles(bytes int) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	if limit.Cur = limit.Max; bytes > 0 {
		limit.Cur = uint64(bytes)
	}
	return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
}

// pair is an append of two events, so that half of one would show.
func pair(key string, bytes int) dcb.AppendRequest {
	event := dcb.Record{
		Envelope: dcb.Envelope{Type: "Half", Tags: pairQuery(key)[0].Tags},
		Data:     []byte(`"` + strings.Repeat("x", bytes) + `"`),
	}
	return dcb.AppendRequest{Events: []dcb.Record{event, event}, Key: key}
}

func pairQuery(key string) dcb.Query { return dcb.Query{{Tags: []dcb.Tag{dcb.Tag("pair:" + key)}}} }

// A child is the test's end of a puppet.
type child struct {
	t       *testing.T
	command *exec.Cmd
	input   io.Writer
	output  *bufio.Scanner
}

func startChild(t *testing.T, path string) *child {
	t.Helper()
	executable, err := os.Executable()
	succeed(t, err)
	command := exec.CommandContext(t.Context(), executable)
	command.Env, command.Stderr = append(os.Environ(), childVariable+"="+path), os.Stderr
	input, err := command.StdinPipe()
	succeed(t, err)
	output, err := command.StdoutPipe()
	succeed(t, err)
	succeed(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	return &child{t: t, command: command, input: input, output: bufio.NewScanner(output)}
}

func (c *child) tell(line string) {
	c.t.Helper()
	_, err := fmt.Fprintln(c.input, line)
	succeed(c.t, err)
}

func (c *child) hear() string {
	c.t.Helper()
	if !c.output.Scan() {
		c.t.Fatal("the child process has ended")
	}
	return c.output.Text()
}

func (c *child) do(lines ...string) {
	c.t.Helper()
	for _, line := range lines {
		c.tell(line)
		if answer := c.hear(); answer != "ok" {
			c.t.Fatalf("%s: %s", line, answer)
		}
	}
}

func (c *child) fail(line string, words ...string) {
	c.t.Helper()
	c.tell(line)
	answer := c.hear()
	for _, word := range words {
		if !strings.Contains(answer, word) {
			c.t.Fatalf("%s: got %q, want an error saying %q", line, answer, word)
		}
	}
}

// kill sends SIGKILL, and returns the lines that were still unheard.
func (c *child) kill() (lines []string) {
	c.t.Helper()
	succeed(c.t, c.command.Process.Kill())
	for c.output.Scan() {
		lines = append(lines, c.output.Text())
	}
	_ = c.command.Wait()
	return lines
}

func storePath(t *testing.T) string { return filepath.Join(t.TempDir(), "store.db") }

func openBackend(t *testing.T, path string) *sqlite.Backend {
	t.Helper()
	backend, err := sqlite.Open(t.Context(), path)
	succeed(t, err)
	t.Cleanup(func() { succeed(t, backend.Close()) })
	return backend
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
