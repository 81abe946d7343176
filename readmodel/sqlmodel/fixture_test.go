package sqlmodel_test

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	_ "github.com/mattn/go-sqlite3"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

type (
	added = apptest.Added
	done  = apptest.Done
)

// The rows are a plain list, so an event that is applied twice shows.
const resetJobs = `DROP TABLE IF EXISTS jobs; CREATE TABLE jobs (seq BIGINT NOT NULL, job TEXT NOT NULL)`

func insertJob(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[added]) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO jobs VALUES ($1, $2)`, e.Position, e.Data.Job)
	return err
}

func deleteJob(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[done]) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM jobs WHERE job = $1`, string(e.Data))
	return err
}

// A site is an event store and a database for the model "Jobs".
type site struct {
	*testing.T
	sqlmodel.Config
	store duly.Backend
}

func everywhere(t *testing.T, test func(s *site)) {
	t.Run("local on SQLite", func(t *testing.T) { test(newSite(t, sqlmodel.Local, openSQLite(t))) })
	shared(t, test)
}

func shared(t *testing.T, test func(s *site)) {
	t.Run("shared on SQLite", func(t *testing.T) { test(newSite(t, sqlmodel.Shared, openSQLite(t))) })
	t.Run("shared on PostgreSQL", func(t *testing.T) { test(newSite(t, sqlmodel.Shared, openPostgres(t))) })
}

func newSite(t *testing.T, scope sqlmodel.Scope, db *sqlx.DB) *site {
	return &site{T: t, Config: sqlmodel.Config{DB: db, Scope: scope, Reset: resetJobs, Version: 1}, store: apptest.NewStore(t)}
}

func openSQLite(t testing.TB) *sqlx.DB { return openSQLiteAt(t, filepath.Join(t.TempDir(), "rows.db")) }

func openSQLiteAt(t testing.TB, path string) *sqlx.DB {
	db, err := sqlx.Connect("sqlite3", path+"?_journal_mode=WAL&_foreign_keys=on&_busy_timeout=30000")
	apptest.Must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// openPostgres gives the test a schema of its own.
func openPostgres(t testing.TB) *sqlx.DB {
	dsn := os.Getenv("DULY_TEST_POSTGRES")
	if dsn == "" {
		const message = "no PostgreSQL server: set DULY_TEST_POSTGRES to a DSN, as start_postgres in .ci/postgres does"
		if os.Getenv("DULY_REQUIRE_ALL") == "1" {
			t.Fatal(message)
		}
		t.Skip(message)
	}
	config, err := pgx.ParseConfig(dsn)
	apptest.Must(t, err)
	schema := "test_" + strings.ToLower(rand.Text())
	config.RuntimeParams["search_path"] = schema
	db := sqlx.NewDb(stdlib.OpenDB(*config), "pgx")
	_, err = db.Exec("CREATE SCHEMA " + schema)
	apptest.Must(t, err)
	t.Cleanup(func() {
		_, err := db.Exec("DROP SCHEMA " + schema + " CASCADE")
		apptest.Must(t, err)
		db.Close()
	})
	return db
}

type instance struct {
	*apptest.App
	*sqlmodel.Model
	t *testing.T
}

func (s *site) build(config duly.Config, handlers ...sqlmodel.Handler) instance {
	if len(handlers) == 0 {
		handlers = []sqlmodel.Handler{sqlmodel.On(insertJob)}
	}
	model := sqlmodel.New("Jobs", s.Config, handlers...)
	return instance{App: apptest.Build(s, s.store, config, model), Model: model, t: s.T}
}

func (s *site) start(config duly.Config, handlers ...sqlmodel.Handler) instance {
	i := s.build(config, handlers...)
	apptest.Must(s, i.Start(s.Context()))
	return i
}

func (s *site) add(jobs ...string) dcb.Result {
	var events []dcb.Payload
	for _, job := range jobs {
		events = append(events, added{Job: job})
	}
	return apptest.Put(s, s.store, events...)
}

// raw reads the table past the model.
func (s *site) raw() (jobs []string) {
	apptest.Must(s, s.DB.Select(&jobs, `SELECT job FROM jobs ORDER BY seq`))
	return jobs
}

func (s *site) exec(statement string) {
	_, err := s.DB.Exec(statement)
	apptest.Must(s, err)
}

func (i instance) jobsAt(ctx context.Context, position dcb.Position) (jobs []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err = i.ReadAt(ctx, position, func(tx sqlmodel.Tx) error {
		return tx.SelectContext(ctx, &jobs, `SELECT job FROM jobs ORDER BY seq`)
	})
	return jobs, err
}

func (i instance) expect(want ...string) {
	i.t.Helper()
	ctx, cancel := context.WithTimeout(i.t.Context(), time.Minute)
	defer cancel()
	var jobs []string
	_, err := i.ReadLatest(ctx, func(tx sqlmodel.Tx) error {
		return tx.SelectContext(ctx, &jobs, `SELECT job FROM jobs ORDER BY seq`)
	})
	apptest.Must(i.t, err)
	apptest.Same(i.t, "the rows", jobs, want...)
}

func (i instance) step() processor.Outcome {
	return processor.RuntimeOf(i.App).Worker("Jobs").Step(i.t.Context())
}

func (i instance) stop() { apptest.Must(i.t, i.Stop(i.t.Context())) }

func (i instance) tell(action ops.Action, event dcb.EventID) {
	i.t.Helper()
	apptest.Must(i.t, i.Instruct(i.t.Context(), ops.Instruction{
		Action: action, Processor: "Jobs", Event: event, By: "operator", Reason: "a test",
	}))
}

// reader is an instance that never writes to a shared model.
var reader = duly.Config{HoldNoLeases: true}

func says(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("error = %v, want it to say %q", err, want)
	}
}
