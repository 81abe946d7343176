package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/ops"
)

// stateUnknown stands where a cluster node's file does not tell.
const stateUnknown ops.State = "unknown"

// A storeFile is a deployment seen by an app that has no features of its own.
type storeFile struct {
	*sqlite.Backend
	app *duly.App
	in  *invocation
}

func openFile(ctx context.Context, in *invocation, wanted access) (*storeFile, error) {
	open := sqlite.File(in.DB).OpenReadOnly
	if wanted == writing {
		open = sqlite.File(in.DB).OpenExisting
	}
	backend, err := open(ctx)
	if err != nil {
		return nil, err
	}
	app, err := duly.Build(backend, duly.Config{Name: "duly", HoldNoLeases: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	return &storeFile{Backend: backend, app: app, in: in}, nil
}

func (f *storeFile) close() {
	_ = f.app.Stop(context.Background())
	_ = f.Close() // whatever was acknowledged is on disk
}

func (f *storeFile) overview(ctx context.Context) (overview, error) {
	statuses, err := f.app.Statuses(ctx)
	if err != nil {
		return overview{}, err
	}
	if f.IsReplica() {
		f.in.note("a cluster node's file shows only holders and stops: use --url for failures, lag and to-do lists")
		for i := range statuses {
			if statuses[i].State == ops.StateRunning {
				statuses[i].State = stateUnknown
			}
		}
	}
	head, err := f.Head(ctx)
	return overview{Now: time.Now().UTC(), Head: head, Processors: statuses}, err
}

func (f *storeFile) items(ctx context.Context, request ops.ItemsRequest) (ops.ItemsPage, error) {
	if f.IsReplica() {
		return ops.ItemsPage{}, usage("a cluster node's file shows no to-do lists: use --url")
	}
	return f.app.Items(ctx, request)
}

func (f *storeFile) events(ctx context.Context, request consoleapi.EventsRequest) (consoleapi.EventsPage, error) {
	awaited := dcb.Position(-1)
	if request.Wait {
		awaited = request.After
	}
	head, err := f.Wait(ctx, awaited)
	if err != nil || head == 0 {
		return consoleapi.EventsPage{Next: request.After}, err
	}
	request.UpTo = min(cmp.Or(request.UpTo, head), head)
	found, err := f.Read(ctx, request.ReadRequest)
	page := consoleapi.EventsPage{Events: found.Records, More: found.More, Head: head, Next: max(request.After, request.UpTo)}
	if found.More {
		page.Next = found.Records[len(found.Records)-1].Position
		if request.Backward {
			page.Next--
			page.More = page.Next > request.After
		}
	}
	return page, err
}

func (f *storeFile) fingerprints(ctx context.Context, events []dcb.Record) ([]idempotency.Fingerprint, error) {
	return f.Fingerprints(ctx, events)
}

func (f *storeFile) instruct(ctx context.Context, instruction ops.Instruction) (ops.Instruction, error) {
	instruction.By = cmp.Or(instruction.By, loginName())
	err := f.app.Instruct(ctx, instruction)
	if errors.Is(err, ops.ErrUnknownProcessor) {
		err = fmt.Errorf("%w\nThe file knows the processors that have held a lease. Reach any other read model with --url", err)
	}
	return instruction, err
}
