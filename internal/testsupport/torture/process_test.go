//go:build linux

package torture

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/duly-go/duly/ops"
)

// A host is a place where one process after another runs.
type host struct {
	run           *run
	name, api, db string
	args          []string
	conditions    Conditions
	paused        bool
	*process
}

type process struct {
	cmd      *exec.Cmd
	input    io.Writer
	mustExit atomic.Bool
	exited   chan struct{}
}

// reservePort binds a port without listening. A host can then listen on it, and
// no stranger is given it while that host is down.
func reservePort(t *testing.T) string {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { syscall.Close(socket) })
	err = errors.Join(syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, nameErr := syscall.Getsockname(socket)
	if err := errors.Join(err, nameErr); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("127.0.0.1:%d", address.(*syscall.SockaddrInet4).Port)
}

func (h *host) start() {
	p := &process{cmd: exec.Command(*hostFlag, h.args...), exited: make(chan struct{})}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true} // a stopped member can get its whole group hung up
	input, inputErr := p.cmd.StdinPipe()
	output, outputErr := p.cmd.StderrPipe() // a file would be full with the disk
	if err := errors.Join(inputErr, outputErr, p.cmd.Start()); err != nil {
		h.run.t.Fatal(err)
	}
	p.input, h.process, h.paused = input, p, false
	h.tell()
	go func() {
		defer close(p.exited)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			h.run.journal.Printf("  %s: %s", h.name, lines.Text())
		}
		err := p.cmd.Wait()
		// Go exits with 2 on a panic.
		h.run.verdict.require(p.mustExit.Load() && p.cmd.ProcessState.ExitCode() < 2, noCrash, "%s ended by itself: %v", h.name, err)
	}()
}

// tell fails only for a dead process, whose successor is told at its start.
func (h *host) tell() { _ = json.NewEncoder(h.input).Encode(h.conditions) }

func (h *host) signal(s syscall.Signal) { _ = h.cmd.Process.Signal(s) }

func (h *host) kill() {
	h.mustExit.Store(true)
	h.signal(syscall.SIGKILL)
	<-h.exited
}

func (h *host) running() bool { return !h.mustExit.Load() && !h.paused }

// describe puts the statuses of a host in the journal.
func (h *host) describe() {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	for _, path := range []string{"cluster", "statuses"} {
		status, err := ask[json.RawMessage](ctx, h, path, struct{}{})
		h.run.journal.Printf("%s of %s: %s %v", path, h.name, status, err)
	}
}

func (h *host) sweep(ctx context.Context, list string) error {
	_, err := ask[struct{}](ctx, h, "instruct", ops.Instruction{Action: ops.Sweep, Processor: list, By: "operator"})
	return err
}

// errNotStored is a host's word that a write did not happen.
var errNotStored = errors.New("failed")

func ask[A, Q any](ctx context.Context, h *host, path string, question Q) (answer A, err error) {
	body, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+h.api+"/"+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	switch {
	case err != nil:
		return answer, err
	case response.StatusCode == http.StatusServiceUnavailable:
		return answer, fmt.Errorf("%s %w: %s", h.name, errNotStored, bytes.TrimSpace(body))
	case response.StatusCode != http.StatusOK:
		return answer, fmt.Errorf("%s: %s", h.name, bytes.TrimSpace(body))
	}
	err = json.Unmarshal(body, &answer)
	return answer, err
}
