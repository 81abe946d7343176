//go:build unix

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
)

const asProgram = "DULY_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

func program(t *testing.T, args ...string) (*exec.Cmd, *bytes.Buffer) {
	cmd, stderr := exec.CommandContext(t.Context(), os.Args[0], args...), &bytes.Buffer{}
	cmd.Env, cmd.Stderr = append(os.Environ(), asProgram+"=1"), stderr
	return cmd, stderr
}

func TestAKilledImportIsRunAgain(t *testing.T) {
	const count = 4000
	var file strings.Builder
	for i := range count {
		// The ids make it safe to run again even if the kill comes too late.
		file.WriteString(line(i, fmt.Sprintf(`,"id":"%026d"`, i)))
	}
	path := newPath(t)
	store := openStore(t, path)
	cmd, _ := program(t, "import", "--db", path, "-")
	cmd.Stdin = strings.NewReader(file.String())
	Must(t, cmd.Start())
	_, err := store.Wait(t.Context(), 0)
	Must(t, err)
	_ = cmd.Process.Kill()
	_ = cmd.Wait()

	onFile(t, path).reading(file.String()).ok("import", "-")
	stored := everything(t, store)
	Equal(t, "the number of events", len(stored), count)
	for i, record := range stored {
		Equal(t, "the id", record.ID, dcb.EventID(fmt.Sprintf("%026d", i)))
	}
}

func TestAnInterruptEndsAnImportThatWaitsForInput(t *testing.T) {
	path := newPath(t)
	cmd, stderr := program(t, "import", "--db", path, "-")
	stdin, err := cmd.StdinPipe()
	Must(t, err)
	Must(t, cmd.Start())
	// More than a pipe holds, so the program is reading once this returns.
	_, err = io.WriteString(stdin, line(1, "")+strings.Repeat(" ", 2<<20))
	Must(t, err)
	Must(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()
	Equal(t, "the exit code", cmd.ProcessState.ExitCode(), exitInterrupted)
	contains(t, stderr.String(), "Nothing was stored")
	nothingBeside(t, path)
}

func TestAClosedPipeEndsTheProgramQuietly(t *testing.T) {
	path := newPath(t)
	events := withPayloads("1", strings.Repeat("1", 1<<20), strings.Repeat("2", 1<<20))
	_, err := openStore(t, path).Append(t.Context(), dcb.AppendRequest{Events: events})
	Must(t, err)
	cmd, stderr := program(t, "export", "--db", path)
	stdout, err := cmd.StdoutPipe()
	Must(t, err)
	Must(t, cmd.Start())
	bufio.NewScanner(stdout).Scan()
	Must(t, stdout.Close())
	Equal(t, "the ending", fmt.Sprint(cmd.Wait(), stderr), "signal: broken pipe ")
}

func TestRestoreSeesAnotherProcessUseTheStore(t *testing.T) {
	path, backup := newPath(t), newPath(t)
	Must(t, openStore(t, path).Backup(t.Context(), backup))
	cmd, stderr := program(t, "restore", "--db", path, "--replace", backup)
	_ = cmd.Run()
	Equal(t, "the exit code", cmd.ProcessState.ExitCode(), exitRefused)
	contains(t, stderr.String(), "in use")
}
