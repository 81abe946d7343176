package dulytest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
)

// A CommandTest tests commands against a history.
type CommandTest struct {
	Scenario[*CommandTest]
	meanwhile []dcb.Payload
	// race is that of the last When, if it had one.
	race *race
}

// A race is another writer's append between a command's loads and its write.
type race struct {
	events   []dcb.Record
	boundary dcb.Query
}

// Command begins a test of commands.
func Command(t testing.TB) *CommandTest {
	t.Helper()
	test := &CommandTest{}
	test.harness, test.self = newHarnessOf(t), test
	return test
}

// Meanwhile has another writer store events while the next command runs: after
// it has loaded and decided, and before it writes. They do not count as its own.
func (c *CommandTest) Meanwhile(events ...dcb.Payload) *CommandTest {
	c.meanwhile = append(c.meanwhile, events...)
	return c
}

// When executes a command as an app does. An error that no Then asks about fails
// the test.
func (c *CommandTest) When(command dcb.Command, options ...dcb.Option) *CommandTest {
	r := c.harness
	r.t.Helper()
	r.when()
	c.race = nil
	r.must(r.command(func(ctx context.Context, flow dcb.Option) (dcb.Result, error) {
		r.backend.beforeEvents = c.interfere
		return c.executeInAnyStream(ctx, command, slices.Concat([]dcb.Option{flow}, options))
	}))
	if len(c.meanwhile) > 0 {
		r.must(fmt.Errorf("nothing can happen Meanwhile, since the command never came to write: it %s\n"+
			"give it a history in which it raises events", r.commandOutcome()))
	}
	return c
}

// executeInAnyStream declares the streams that the command turns out to need.
func (c *CommandTest) executeInAnyStream(ctx context.Context, command dcb.Command, options []dcb.Option) (dcb.Result, error) {
	r := c.harness
	result, err := r.app.Execute(ctx, command, options...)
	if !errors.Is(err, dcb.ErrInvalid) {
		return result, err
	}
	declared := len(r.config.Streams)
	request, _ := dcb.Decide(ctx, command, r.backend, r.store.head(), r.now) // err says what is wrong already
	for _, event := range request.Events {
		if !slices.Contains(r.config.Streams, event.Stream) {
			r.declare(event.Stream)
		}
	}
	if len(r.config.Streams) == declared {
		return result, err
	}
	return c.executeInAnyStream(ctx, command, options)
}

func (c *CommandTest) interfere(request dcb.AppendRequest) error {
	if len(c.meanwhile) == 0 {
		return nil
	}
	events, err := c.harness.seed(c.meanwhile)
	if err != nil {
		return fmt.Errorf("store the events of Meanwhile: %w", err)
	}
	c.meanwhile, c.race, c.harness.last.injected = nil, &race{events: events}, map[dcb.Position]bool{}
	for _, event := range events {
		c.harness.last.injected[event.Position] = true
	}
	if request.Condition != nil {
		c.race.boundary = request.Condition.Query
	}
	return nil
}

// ThenConflict asserts that an event of Meanwhile was inside the command's
// boundary, so that its first decision was dropped. The other Then methods are
// about the decision that it made next.
func (c *CommandTest) ThenConflict() *CommandTest {
	c.harness.t.Helper()
	c.expectConflict(true, "the command did not notice what happened meanwhile, and stored a decision made without it",
		"load the other event's type under a tag that it has, or give that event the missing tag")
	return c
}

// ThenNoConflict asserts that the events of Meanwhile were outside the boundary.
func (c *CommandTest) ThenNoConflict() *CommandTest {
	c.harness.t.Helper()
	c.expectConflict(false, "the command conflicted with what happened meanwhile", "narrow its loads with a tag")
	return c
}

func (c *CommandTest) expectConflict(want bool, problem, fix string) {
	r := c.harness
	r.t.Helper()
	r.then()
	if c.race == nil {
		r.must(errors.New("nothing raced with the command: put Meanwhile before its When"))
	}
	conflict := slices.ContainsFunc(c.race.events, func(event dcb.Record) bool { return c.race.boundary.Matches(event.Envelope) })
	boundary := []string{"nothing, since it loads nothing"}
	for i, item := range c.race.boundary {
		boundary = append(boundary[:i], fmt.Sprintf("%s with the tags %q", strings.Join(item.Types, " or "), item.Tags))
	}
	r.expect(conflict == want, "%s\nits boundary:\n  %s\nstored meanwhile:\n  %s\n%s",
		problem, strings.Join(boundary, "\n  "), strings.Join(r.ignored.lines(c.race.events), "\n  "), fix)
}

// ThenRejected asserts that the command was rejected for a reason that holds the text.
func (c *CommandTest) ThenRejected(reason string) *CommandTest {
	c.harness.t.Helper()
	c.harness.expectRejection(reason)
	return c
}

// ThenError asserts that the command's error is target, by [errors.Is]. That
// may also be the reason inside a rejection.
func (c *CommandTest) ThenError(target error) *CommandTest {
	c.harness.t.Helper()
	c.harness.expectError(target)
	return c
}

// ThenResult passes the result of the command, which must have succeeded, to a
// check of your own.
func (c *CommandTest) ThenResult(check func(dcb.Result)) *CommandTest {
	c.harness.t.Helper()
	c.harness.checkResult(check)
	return c
}
