package main_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait, so that a hang fails with the processes' logs.
const patience = 8 * time.Minute

// binary is the program as users build it, whatever flags the tests run under.
var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "banking-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	binary = filepath.Join(folder, "banking")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("go build: %v\n%s", err, output))
	}
	m.Run()
}

// A process is one run of the program. It is killed when the test ends.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr bytes.Buffer
}

func start(t testing.TB, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.CommandContext(bounded(t), binary, args...)}
	p.cmd.Stderr = &p.stderr
	stdout, err := p.cmd.StdoutPipe()
	must(t, err)
	p.stdout = bufio.NewReader(stdout)
	must(t, p.cmd.Start())
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			t.Logf("banking %s:\n%.3000s", strings.Join(args, " "), &p.stderr)
		}
	})
	return p
}

func (p *process) wait() (stdout string, err error) {
	rest, _ := io.ReadAll(p.stdout)
	return string(rest), p.cmd.Wait()
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	_, _ = p.wait()
}

func (p *process) succeeds() (stdout string) {
	p.t.Helper()
	stdout, err := p.wait()
	must(p.t, err)
	return stdout
}

func (p *process) failsWith(text string) {
	p.t.Helper()
	if _, err := p.wait(); err == nil || !strings.Contains(p.stderr.String(), text) {
		p.t.Fatalf("it ended with %v, want an error with %q", err, text)
	}
}

// A server is a process of `banking serve`.
type server struct {
	*process
	url string
}

func serve(t testing.TB, args ...string) *server {
	t.Helper()
	return startServing(t, args...).listening()
}

func startServing(t testing.TB, args ...string) *process {
	t.Helper()
	return start(t, append([]string{"serve", "--listen=127.0.0.1:0"}, args...)...)
}

func (p *process) listening() *server {
	p.t.Helper()
	line, err := p.stdout.ReadString('\n')
	must(p.t, err)
	return &server{process: p, url: strings.TrimSpace(strings.TrimPrefix(line, "listening on "))}
}

func (s *server) stop() {
	s.t.Helper()
	client.CloseIdleConnections() // a server waits five seconds for one that was never used
	must(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
	s.succeeds()
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// call posts a command, or gets the path if there is no key. Status 0 is no answer.
func (s *server) call(ctx context.Context, path, key, body string) (status int, answer string) {
	method := http.MethodPost
	if key == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("Idempotency-Key", key)
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// accepts posts requests, and tries each again for as long as the answer is 503.
func (s *server) accepts(requests ...request) {
	s.t.Helper()
	ctx := bounded(s.t)
	for _, r := range requests {
		status, answer := http.StatusServiceUnavailable, ""
		for status == http.StatusServiceUnavailable {
			status, answer = s.call(ctx, "/commands", r.Key, r.line)
		}
		if status != http.StatusOK {
			s.t.Fatalf("%s: %d %s", r.line, status, answer)
		}
	}
}

// shows waits until the summary holds each text, and returns it.
func (s *server) shows(texts ...string) (summary string) {
	s.t.Helper()
	ctx := bounded(s.t)
	for _, text := range texts {
		until(ctx, s.t, "a summary with "+text, func() bool {
			_, summary = s.call(ctx, "/summary", "", "")
			return strings.Contains(summary, text)
		})
	}
	return summary
}

// until asks about another process, which sends no signal.
func until(ctx context.Context, t testing.TB, what string, holds func() bool) {
	t.Helper()
	for ticks := time.Tick(25 * time.Millisecond); !holds(); {
		receive(ctx, t, what, ticks)
	}
}

func receive[T any](ctx context.Context, t testing.TB, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-ctx.Done():
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
