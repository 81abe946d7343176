// Package command executes commands against a store: it pins the head, honours
// the key, stamps tracing tags on what is raised, and retries conflicts.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

const defaultMaxAttempts = 20

var errPanicked = errors.New("the command panicked")

// An Executor runs the commands of one instance of an app.
type Executor struct {
	Store    dcb.Store
	Now      func() time.Time
	App      string
	Instance string
	// Streams are those that commands may write to.
	Streams []string
	Tracer  ops.Tracer
	// Rejected is told of each rejection that Execute returns.
	Rejected func(command, actor string, rejection error)

	gates gates
}

// A Call is all that is said about one execution, beside the command itself.
type Call struct {
	dcb.Options
	CausedBy dcb.EventID
	Fence    dcb.Fence
	// Bookmark moves with the outcome, even a duplicate or an empty one.
	Bookmark *dcb.BookmarkMove
	// KeyIsNew says that a repeat is rare, and that deciding one does no harm. The
	// key is then looked up only if the decision has nothing to append.
	KeyIsNew bool
}

// With returns the call adjusted by a user's options.
func (c Call) With(options []dcb.Option) Call {
	for _, option := range options {
		if option != nil {
			option(&c.Options)
		}
	}
	return c
}

func (c Call) check() error {
	switch {
	case c.Key != nil && c.Key.Err() != nil:
		return fmt.Errorf("%w: %w", dcb.ErrInvalid, c.Key.Err())
	case c.Key == nil && c.Fingerprint != "":
		return fmt.Errorf("%w: a fingerprint needs an idempotency key: add dcb.WithKey", dcb.ErrInvalid)
	case c.MaxAttempts < 0:
		return fmt.Errorf("%w: WithMaxAttempts(%d): allow at least one attempt", dcb.ErrInvalid, c.MaxAttempts)
	}
	return nil
}

// Trace opens a piece of work with the app's tracer, if it has one.
func (x *Executor) Trace(ctx context.Context, work *ops.Work) (context.Context, func(ops.WorkResult)) {
	if x.Tracer == nil {
		return ctx, func(ops.WorkResult) {}
	}
	return x.Tracer(ctx, work)
}

// Execute decides and stores, and decides afresh after each conflict.
func (x *Executor) Execute(ctx context.Context, command dcb.Command, call Call) (result dcb.Result, err error) {
	if err := call.check(); err != nil {
		return dcb.Result{}, err
	}
	work := ops.Work{Name: Name(command), CorrelationID: call.CorrelationID, CausedBy: call.CausedBy}
	ctx, done := x.Trace(ctx, &work)
	call.CorrelationID = work.CorrelationID
	run := execution{Executor: x, command: command, call: call}
	err = errPanicked // what the tracer is told unless an attempt returns
	defer func() {
		run.place.leave()
		done(ops.WorkResult{Err: err, Events: Stored(result), Conflicts: run.conflicts})
	}()
	for again := true; again; {
		if result, again, err = run.attempt(ctx); again {
			err = errPanicked
		}
	}
	if errors.Is(err, dcb.ErrRejected) && x.Rejected != nil {
		x.Rejected(work.Name, cmp.Or(call.Actor, x.App), err)
	}
	return result, err
}

// Stored counts the events that a result added to the log.
func Stored(result dcb.Result) int {
	if result.Duplicate {
		return 0
	}
	return len(result.Events)
}

type execution struct {
	*Executor
	command   dcb.Command
	call      Call
	conflicts int
	place     *gatePlace
}

func (e *execution) attempt(ctx context.Context) (result dcb.Result, again bool, err error) {
	head, err := e.Store.Head(ctx)
	if err != nil {
		return result, false, err
	}
	// After the head is pinned: a first attempt that the decision could see is
	// then always found, and never mistaken for a reason to reject.
	if !e.call.KeyIsNew {
		if first, err := e.firstResult(ctx); err != nil || first.Duplicate {
			return first, false, err
		}
	}
	request, err := e.prepare(ctx, e.command, head, e.call)
	// An append finds a repeat by itself.
	if e.call.KeyIsNew && (err != nil || len(request.Events) == 0) {
		if first, err := e.firstResult(ctx); err != nil || first.Duplicate {
			return first, false, err
		}
	}
	if err != nil {
		return dcb.Result{}, false, err
	}
	if len(request.Events) == 0 {
		return dcb.Result{Position: head}, false, e.moveBookmark(ctx)
	}
	if e.place == nil {
		// Appending now would spoil the decision of the one whose turn it is.
		if items := e.gates.contended(&request); items != nil {
			e.place = e.gates.enter(ctx, items)
			return dcb.Result{}, true, nil
		}
	}
	results, err := e.Store.Append(ctx, request)
	switch {
	case errors.Is(err, dcb.ErrConflict):
		err = e.conflicted(ctx, request.Condition, err)
		return dcb.Result{}, err == nil, err
	case err != nil:
		return dcb.Result{}, false, err
	}
	return results[0], false, nil
}

// firstResult settles a call whose key is known, and otherwise returns the zero Result.
func (e *execution) firstResult(ctx context.Context) (dcb.Result, error) {
	if e.call.Key == nil {
		return dcb.Result{}, nil
	}
	first, err := e.Store.Lookup(ctx, e.call.Key.String(), e.call.Fingerprint)
	if err != nil || !first.Duplicate {
		return dcb.Result{}, err
	}
	return first, e.moveBookmark(ctx)
}

func (e *execution) moveBookmark(ctx context.Context) error {
	if e.call.Bookmark == nil {
		return nil
	}
	_, err := e.Store.Append(ctx, dcb.AppendRequest{Bookmark: e.call.Bookmark, Fence: e.call.Fence})
	return err
}

// conflicted waits until another attempt is worth making, or gives up.
func (e *execution) conflicted(ctx context.Context, boundary *dcb.Condition, conflict error) error {
	e.conflicts++
	if e.conflicts >= cmp.Or(e.call.MaxAttempts, defaultMaxAttempts) {
		return fmt.Errorf("%s gave up at attempt %d: %w", Name(e.command), e.conflicts, conflict)
	}
	if boundary != nil && (e.place == nil || e.place.items < len(boundary.Query)) {
		e.place.leave()
		e.place = e.gates.enter(ctx, boundary.Query)
		return nil
	}
	if e.conflicts <= 2 {
		return nil
	}
	// It was our turn and we still lost, so the rival is another instance.
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(rand.N(time.Duration(e.conflicts) * time.Millisecond)):
		return nil
	}
}
