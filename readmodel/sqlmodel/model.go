// Package sqlmodel keeps read models in a SQL database, SQLite or PostgreSQL.
// A batch of events and the model's position commit in one transaction, so each
// event reaches the rows once, whenever the process dies.
//
// The package links no driver. Positions are in the table duly_read_models,
// which it creates beside the model's own.
package sqlmodel

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

type declaration = processor.Declaration

const defaultBatchSize = 1000

// Scope says where a model's database is.
type Scope string

const (
	// Local is a database of which each instance has its own, and keeps it itself.
	Local Scope = "local"
	// Shared is one that all instances reach. The holder of the model's lease
	// writes to it, and all read from it.
	Shared Scope = "shared"
)

// Config describes a model. DB, Scope and Reset are required.
type Config struct {
	// DB may not be an event store's file. Whoever opens it closes it, after
	// stopping the app.
	DB    *sqlx.DB
	Scope Scope
	// Reset is the SQL that drops the model's tables, if they exist, and creates
	// them empty. It runs at the first deployment and at each rebuild.
	Reset string
	// Version is to be raised when Reset changes, or what a handler writes. The
	// model is then rebuilt.
	Version int
	// BatchSize bounds the events in one transaction. The default is 1,000.
	BatchSize int
}

// A Model is a read model in SQL tables. It belongs to one app at a time.
//
// It is rebuilt from the start of the log when an operator says so, when its
// version changes, when it gains a handler for events that it has passed, and
// when the log no longer holds the event at its position, as after a restore.
type Model struct {
	declaration
	name    string
	binding processor.Binding[*projection]
}

// New makes a model. Add it to an app in a feature. The name keys its position,
// and the lease of a shared one.
func New(name string, config Config, handlers ...Handler) *Model {
	fold := foldOf(handlers)
	m := &Model{name: name}
	m.declaration = processor.Declare(func(r *processor.Registry) { m.binding.Bind(r, name, register(r, name, config, fold)) })
	return m
}

func register(r *processor.Registry, name string, config Config, fold *dcb.Fold[delivery]) *projection {
	query, err := fold.Query()
	r.CheckQuery(ops.ReadModel, name, query, err)
	config.check(r, name)
	config.BatchSize = cmp.Or(config.BatchSize, defaultBatchSize)
	encoded, _ := json.Marshal(query) // it holds only strings
	p := &projection{
		Config: config, name: name, fold: fold, query: query, encodedQuery: string(encoded),
		checkpoints: checkpointTable{db: config.DB, name: name}, runtime: r.Runtime, events: r.Feed.Subscribe(query),
		nonce: rand.Text(), stepLock: make(chan struct{}, 1),
	}
	p.lastStep.Store(&stepEnd{next: make(chan struct{})})
	p.worker = r.Define(processor.Spec{
		Name: name, Kind: ops.ReadModel, Leased: config.Scope == Shared, Query: query,
		Actions:  []ops.Action{ops.Skip, ops.Rebuild},
		Settings: map[string]string{"scope": string(config.Scope), "version": strconv.Itoa(config.Version)},
		Step:     p.step,
		// A rebuild takes the position back, which outcomes alone cannot.
		Inspect: func(status *ops.Status) { status.Position = dcb.Position(p.position.Load()) },
	})
	return p
}

func (c Config) check(r *processor.Registry, name string) {
	if c.DB == nil {
		r.Mistake("SQL read model %q has no database: set DB", name)
	} else if isEventStore(c.DB) {
		r.Mistake("SQL read model %q is on an event store's file, whose tables its Reset could drop: open DB on a file of its own", name)
	}
	if c.Scope != Local && c.Scope != Shared {
		r.Mistake("SQL read model %q does not say who reaches its database: set Scope to sqlmodel.Local or sqlmodel.Shared", name)
	}
	if strings.TrimSpace(c.Reset) == "" {
		r.Mistake("SQL read model %q cannot be built: set Reset to the SQL that drops and creates its tables", name)
	}
	if c.Version < 0 || c.BatchSize < 0 {
		r.Mistake("SQL read model %q has a negative Version or BatchSize: use 0 for the default", name)
	}
}
