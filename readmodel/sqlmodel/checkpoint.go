package sqlmodel

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/duly-go/duly/dcb"
)

// lockTimeout turns a wait for a hung writer into a failure that a status shows.
const lockTimeout = 30 * time.Second

// errCheckpointMoved says that another writer changed the checkpoint since it was read.
var errCheckpointMoved = errors.New("another writer has moved the model")

// A checkpoint is a model's row in duly_read_models. It is all that a writer knows, so
// nothing that it remembers can disagree with the rows.
type checkpoint struct {
	// Generation is new at each rebuild, and empty before the first build.
	Generation string `db:"generation"`
	// Version is the Config.Version that the rows were built with.
	Version int `db:"version"`
	// Query is that of the build which wrote last.
	Query string `db:"query"`
	// Position and Event are those of the last event that was applied or skipped.
	Position dcb.Position `db:"last_position"`
	Event    dcb.EventID  `db:"last_event"`
	// RebuildingTo is the position at which the rows will be whole, or 0 if they are.
	RebuildingTo dcb.Position `db:"rebuilding_to"`
	// Instruction is the position of the last order to rebuild that was obeyed.
	Instruction dcb.Position `db:"instruction"`
	// Lease is the claim of a shared model's writer.
	Lease string `db:"lease"`
}

// The statements are those that SQLite and PostgreSQL both take. SQLite numbers
// a $ parameter by its first appearance, so they appear in order.
const (
	createCheckpoints = `CREATE TABLE IF NOT EXISTS duly_read_models (
		name          TEXT PRIMARY KEY,
		generation    TEXT   NOT NULL DEFAULT '',
		version       BIGINT NOT NULL DEFAULT 0,
		query         TEXT   NOT NULL DEFAULT '',
		last_position BIGINT NOT NULL DEFAULT 0,
		last_event    TEXT   NOT NULL DEFAULT '',
		rebuilding_to BIGINT NOT NULL DEFAULT 0,
		instruction   BIGINT NOT NULL DEFAULT 0,
		lease         TEXT   NOT NULL DEFAULT '')`
	insertCheckpoint = `INSERT INTO duly_read_models (name) VALUES ($1) ON CONFLICT (name) DO NOTHING`
	selectCheckpoint = `SELECT generation, version, query, last_position, last_event, rebuilding_to, instruction, lease
		FROM duly_read_models WHERE name = $1`
	updateCheckpoint = `UPDATE duly_read_models
		SET generation = $1, version = $2, query = $3, last_position = $4, last_event = $5, rebuilding_to = $6, instruction = $7, lease = $8
		WHERE name = $9 AND generation = $10 AND last_position = $11 AND lease = $12`
)

// A checkpointTable reads and writes the checkpoint of one model.
type checkpointTable struct {
	db   *sqlx.DB
	name string
	// exists is set while the last read found the row.
	exists atomic.Bool
}

func (t *checkpointTable) read(ctx context.Context, from sqlx.QueryerContext) (stored checkpoint, err error) {
	err = sqlx.GetContext(ctx, from, &stored, selectCheckpoint, t.name)
	t.exists.Store(err == nil)
	if err != nil {
		return stored, fmt.Errorf("read its position from duly_read_models: %w", err)
	}
	return stored, nil
}

// load is read, but makes the table and the row if they are missing.
func (t *checkpointTable) load(ctx context.Context) (checkpoint, error) {
	stored, err := t.read(ctx, t.db)
	if err == nil {
		return stored, nil
	}
	var createErr error
	if !errors.Is(err, sql.ErrNoRows) {
		// Of two that create it at once, PostgreSQL fails one, which can go on.
		_, createErr = t.db.ExecContext(ctx, createCheckpoints)
	}
	if _, err := t.db.ExecContext(ctx, insertCheckpoint, t.name); err != nil {
		return stored, fmt.Errorf("create its row in duly_read_models: %w", errors.Join(createErr, err))
	}
	return t.read(ctx, t.db)
}

// move replaces the checkpoint, or returns errCheckpointMoved. It is the first statement of every
// write, which makes writers queue on the row.
func (t *checkpointTable) move(ctx context.Context, tx *sqlx.Tx, from, to checkpoint) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	result, err := tx.ExecContext(ctx, updateCheckpoint,
		to.Generation, to.Version, to.Query, to.Position, to.Event, to.RebuildingTo, to.Instruction, to.Lease,
		t.name, from.Generation, from.Position, from.Lease)
	if err != nil {
		return fmt.Errorf("write its position to duly_read_models, where another writer may hold the lock: %w", err)
	}
	count, err := result.RowsAffected()
	if err == nil && count == 0 {
		return errCheckpointMoved
	}
	return err
}
