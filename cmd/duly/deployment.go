package main

import (
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/ops"
)

// A deployment is reached through its file or through a console.
type deployment interface {
	overview(ctx context.Context) (overview, error)
	items(ctx context.Context, request ops.ItemsRequest) (ops.ItemsPage, error)
	events(ctx context.Context, request consoleapi.EventsRequest) (consoleapi.EventsPage, error)
	// fingerprints returns one for each event, which may be empty.
	fingerprints(ctx context.Context, events []dcb.Record) ([]idempotency.Fingerprint, error)
	// instruct returns the instruction as it was stored. By may be empty.
	instruct(ctx context.Context, instruction ops.Instruction) (ops.Instruction, error)
	close()
}

// An overview has those fields of [consoleapi.Status] that a file can give too.
type overview struct {
	Now        time.Time    `json:"now"`
	Head       dcb.Position `json:"head"`
	Processors []ops.Status `json:"processors"`
}

type access int

const (
	reading access = iota
	writing
)

func (in *invocation) connect(ctx context.Context, wanted access) (deployment, error) {
	switch {
	case in.URL != "":
		return in.console()
	case in.DB != "":
		return openFile(ctx, in, wanted)
	}
	return nil, usage("say which deployment: give its store with --db FILE, or its console with --url URL")
}

// A maintainedStore is looked after without being opened, since it may be damaged or missing.
type maintainedStore interface {
	ops.Backuper
	ops.Verifier
	ops.Importer
}

func (in *invocation) maintained() (maintainedStore, error) {
	path, err := in.file()
	return sqlite.File(path), err
}

// file returns --db for a command that needs the file itself.
func (in *invocation) file() (string, error) {
	if in.DB == "" {
		return "", usage("this command works on the store's file: give it with --db FILE, on the machine that has it")
	}
	return in.DB, nil
}
