package dulytest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/duly-go/duly/dcb"
)

// command executes a user's command in a new flow.
func (r *harness) command(send func(ctx context.Context, flow dcb.Option) (dcb.Result, error)) error {
	flow := dcb.WithCorrelationID(r.newFlow())
	return r.execute(func(ctx context.Context) (dcb.Result, error) { return send(ctx, flow) })
}

func (r *harness) expectRejection(reason string) {
	r.t.Helper()
	err := r.then().err
	r.unasserted = nil
	r.expect(errors.Is(err, dcb.ErrRejected) && strings.Contains(err.Error(), reason),
		"want a rejection that holds %q, but the command %s", reason, r.commandOutcome())
}

func (r *harness) expectError(target error) {
	r.t.Helper()
	err := r.then().err
	r.unasserted = nil
	r.expect(err != nil && errors.Is(err, target), "want the error %q, but the command %s", target, r.commandOutcome())
}

func (r *harness) checkResult(check func(dcb.Result)) {
	r.t.Helper()
	r.then()
	r.noticeError()
	if r.crash.injectsCrash() {
		return
	}
	r.expect(r.last.err == nil, "there is no result, since the command %s", r.commandOutcome())
	check(r.last.result)
}

// commandOutcome says what became of the last command.
func (r *harness) commandOutcome() string {
	switch last := &r.last; {
	case errors.Is(last.err, dcb.ErrRejected):
		return fmt.Sprintf("was rejected with %q", last.err)
	case last.err != nil:
		return fmt.Sprintf("failed with %q", last.err)
	case last.result.Duplicate:
		return "repeated a key, and got the first result"
	case len(last.result.Events) == 0:
		return "succeeded and raised nothing"
	default:
		return "succeeded and stored\n  " + strings.Join(r.ignored.lines(last.result.Events), "\n  ")
	}
}
