package dulytest

import (
	"context"
	"slices"
	"testing"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// An AppTest tests features together, as they are wired in production.
type AppTest struct {
	Running[*AppTest]
}

// App begins a test of the app that config describes. The test brings its own
// Clock, and Name may be left out. The features run again at each restart.
//
// Read models are current after every When, so read them directly.
func App(t testing.TB, config duly.Config) *AppTest {
	t.Helper()
	test := &AppTest{}
	config.Streams = slices.Clone(config.Streams)
	test.harness, test.self = newHarness(t, config), test
	return test
}

// When executes a command and then settles, so the events of this step are the
// command's and all that followed from them. An error of the command that no
// Then asks about fails the test.
func (a *AppTest) When(command dcb.Command, options ...dcb.Option) *AppTest {
	r := a.harness
	r.t.Helper()
	r.when()
	r.must(r.command(func(ctx context.Context, flow dcb.Option) (dcb.Result, error) {
		return r.app.Execute(ctx, command, slices.Concat([]dcb.Option{flow}, options)...)
	}))
	r.must(r.pass(0))
	return a
}

// ThenRejected is as [CommandTest.ThenRejected].
func (a *AppTest) ThenRejected(reason string) *AppTest {
	a.harness.t.Helper()
	a.harness.expectRejection(reason)
	return a
}

// ThenError is as [CommandTest.ThenError].
func (a *AppTest) ThenError(target error) *AppTest {
	a.harness.t.Helper()
	a.harness.expectError(target)
	return a
}

// ThenResult is as [CommandTest.ThenResult].
func (a *AppTest) ThenResult(check func(dcb.Result)) *AppTest {
	a.harness.t.Helper()
	a.harness.checkResult(check)
	return a
}

// ThenTodo asserts that exactly these items are due for the named automation.
func (a *AppTest) ThenTodo(automation string, ids ...string) *AppTest {
	a.harness.t.Helper()
	a.harness.expectItems(automation, statusDue, ids)
	return a
}

// ThenProcessor asserts that the named processor is running, failing or stopped.
func (a *AppTest) ThenProcessor(name string, state ops.State) *AppTest {
	a.harness.t.Helper()
	got := a.harness.status(name).State
	a.harness.expect(got == state, "%s is %s, want it %s", name, got, state)
	return a
}

// App returns the app, for code under test that takes one, such as an HTTP
// handler. Do not start it: [Running.WhenSettled] runs its processors. A restart
// replaces it, and [CheckCrashes] does not resend a command sent through it.
func (a *AppTest) App() *duly.App {
	a.harness.t.Helper()
	a.harness.must(a.harness.boot())
	return a.harness.app
}
