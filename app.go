package duly

import (
	"context"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

type host = processor.Handle

// An App is one instance of an application. It is safe for concurrent use.
// Commands and read models work as long as its backend is open; automations and
// policies run between [App.Start] and [App.Stop].
type App struct {
	host
	runtime *processor.Runtime
}

// Start runs the processors in the background, each once it has its lease. The
// context bounds only this call.
func (a *App) Start(ctx context.Context) error { return a.runtime.Start(ctx) }

// Stop begins no new work, lets running items finish, and frees the leases. If
// ctx ends first it cancels those items, which will be offered again, and
// returns an error that names any that ignore it. An app does not start twice.
//
// Stop cannot wait for its own caller: from inside a handler it returns within a
// second, and the stop ends once that handler has returned.
func (a *App) Stop(ctx context.Context) error { return a.runtime.Stop(ctx) }

// Execute runs a command and returns once its events are durable. The decision
// accounts for every write acknowledged before the call, on any instance, and
// is made afresh after a conflict.
//
// Tell errors apart with [errors.Is]: [dcb.ErrRejected], [dcb.ErrConflict],
// [dcb.ErrUnavailable], and [dcb.ErrOutcomeUnknown], the only one after which
// the events may be stored.
func (a *App) Execute(ctx context.Context, cmd dcb.Command, options ...dcb.Option) (dcb.Result, error) {
	return a.runtime.Execute(ctx, cmd, command.Call{}.With(options))
}

// Read returns a page of events from this instance's copy of the log. Use it
// through [dcb.ReadAll].
func (a *App) Read(ctx context.Context, request dcb.ReadRequest) (dcb.Page, error) {
	return a.runtime.Store.Read(ctx, request)
}

// Statuses describes every processor of the deployment, sorted by name.
func (a *App) Statuses(ctx context.Context) ([]ops.Status, error) { return a.runtime.Statuses(ctx) }

// Items returns a page of the to-do list of an automation or a managed list.
func (a *App) Items(ctx context.Context, request ops.ItemsRequest) (ops.ItemsPage, error) {
	return a.runtime.Items(ctx, request)
}

// Instruct stores an operator's instruction, which holds on every instance. It
// returns [ops.ErrUnknownProcessor], [dcb.ErrInvalid] for an instruction that is
// malformed, and [dcb.ErrRejected] for one that does not fit the moment.
func (a *App) Instruct(ctx context.Context, instruction ops.Instruction) error {
	return a.runtime.Instruct(ctx, instruction)
}
