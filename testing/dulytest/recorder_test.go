package dulytest_test

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// A recorder is a testing.TB that keeps what a test reports, and where.
type recorder struct {
	testing.TB
	helpers  map[string]bool
	cleanups []func()
	failed   bool
	output   []string
	// blamed is the frame that package testing would print for the first failure.
	blamed runtime.Frame
}

// record runs a test that may fail.
func record(test func(testing.TB)) *recorder {
	r := &recorder{helpers: map[string]bool{}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			for _, cleanup := range slices.Backward(r.cleanups) {
				cleanup()
			}
		}()
		test(r)
	}()
	<-done
	return r
}

func callers() *runtime.Frames {
	stack := make([]uintptr, 64)
	return runtime.CallersFrames(stack[:runtime.Callers(3, stack)])
}

func (r *recorder) Helper() {
	frame, _ := callers().Next()
	r.helpers[frame.Function] = true
}

func (r *recorder) fail(frames *runtime.Frames, message string) {
	for more := !r.failed; more; more = more && r.helpers[r.blamed.Function] {
		r.blamed, more = frames.Next()
	}
	r.failed, r.output = true, append(r.output, message)
}

func (r *recorder) Error(args ...any)            { r.fail(callers(), fmt.Sprint(args...)) }
func (r *recorder) Errorf(f string, args ...any) { r.fail(callers(), fmt.Sprintf(f, args...)) }
func (r *recorder) Logf(f string, args ...any)   { r.output = append(r.output, fmt.Sprintf(f, args...)) }
func (r *recorder) Name() string                 { return "recorded" }
func (r *recorder) Failed() bool                 { return r.failed }
func (r *recorder) Cleanup(cleanup func())       { r.cleanups = append(r.cleanups, cleanup) }
func (r *recorder) String() string               { return strings.Join(r.output, "\n") }

func (r *recorder) Fatal(args ...any) {
	r.fail(callers(), fmt.Sprint(args...))
	runtime.Goexit()
}

func (r *recorder) Fatalf(f string, args ...any) {
	r.fail(callers(), fmt.Sprintf(f, args...))
	runtime.Goexit()
}

func (r *recorder) TempDir() string {
	dir, err := os.MkdirTemp("", "dulytest")
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// mustFail checks that a test fails with all the given texts, at a line of its
// own that holds the given code.
func mustFail(t *testing.T, code string, test func(testing.TB), texts ...string) {
	t.Helper()
	r := record(test)
	if !r.failed {
		t.Fatalf("the test passed, want it to fail at %s", code)
	}
	t.Log(r)
	for _, text := range texts {
		if !strings.Contains(r.String(), text) {
			t.Errorf("the failure does not say %q", text)
		}
	}
	source, err := os.ReadFile(r.blamed.File)
	if err != nil {
		t.Fatal(err)
	}
	line := strings.Split(string(source), "\n")[r.blamed.Line-1]
	if !strings.HasSuffix(r.blamed.File, "_test.go") || !strings.Contains(line, code) || strings.Contains(line, "mustFail") {
		t.Errorf("the failure is reported at %s:%d, want the test's line with %s", r.blamed.File, r.blamed.Line, code)
	}
}
