package formats

import (
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb/sqlite"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/leader/cluster"
)

// A fixture is the folder with all that one run of the scene left.
type fixture string

func (f fixture) store() string     { return filepath.Join(string(f), "store.db") }
func (f fixture) folder() string    { return filepath.Join(string(f), "a") }
func (f fixture) snapshots() string { return filepath.Join(string(f), "snapshots") }
func (f fixture) export() string    { return filepath.Join(string(f), "export.jsonl") }

// keys lists the keys of the outside calls that are still owed.
func (f fixture) keys() string { return filepath.Join(string(f), "keys.txt") }

type backend interface {
	duly.Backend
	io.Closer
}

func openFile(t *testing.T, path string) backend {
	store, err := sqlite.Open(t.Context(), path)
	Must(t, err)
	t.Cleanup(func() { Must(t, store.Close()) })
	return store
}

// openTables opens the database of the SQL read models.
func (f fixture) openTables(t *testing.T) *sqlx.DB {
	db, err := sqlx.Connect("sqlite3", filepath.Join(string(f), "tables.db"))
	Must(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { Must(t, db.Close()) })
	return db
}

func (f fixture) config(t *testing.T) cluster.Config {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	Must(t, free.Close())
	return cluster.Config{
		Node: "a", Peers: map[string]string{"a": free.Addr().String()}, Listen: "127.0.0.1:0", Dir: f.folder(),
		Timeout: patience, Logger: slog.New(slog.DiscardHandler),
	}
}

func (f fixture) openNode(t *testing.T) backend {
	node, err := cluster.Open(t.Context(), f.config(t))
	Must(t, err)
	t.Cleanup(func() { Must(t, node.Close()) })
	return node
}
