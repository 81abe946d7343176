package formats

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

// A table is a SQL read model of the orders. Each row names the weekday on which
// it was written, so that a rebuild shows.
type table struct {
	*sqlmodel.Model
	name string
}

// newTable returns a table that stalls on the order unfit.
func newTable(name string, db *sqlx.DB, scope sqlmodel.Scope, now time.Time, unfit string) table {
	reset := fmt.Sprintf("DROP TABLE IF EXISTS %s; CREATE TABLE %[1]s (line TEXT)", name)
	return table{sqlmodel.New(name, sqlmodel.Config{DB: db, Scope: scope, Reset: reset, Version: 1},
		sqlmodel.On(func(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[ordered]) error {
			if e.Data.Order == unfit {
				return errors.New("unfit")
			}
			_, err := tx.ExecContext(ctx, "INSERT INTO "+name+" VALUES ($1)", e.Data.Order+" on "+now.Weekday().String())
			return err
		})), name}
}

// latest returns once the table is up to date, or has stalled.
func (m table) latest(t *testing.T) (lines []string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err = m.ReadLatest(ctx, func(tx sqlmodel.Tx) error {
		lines = nil
		return tx.SelectContext(ctx, &lines, "SELECT line FROM "+m.name+" ORDER BY rowid")
	})
	return lines, err
}

func (m table) holds(t *testing.T, want ...string) {
	t.Helper()
	lines, err := m.latest(t)
	Must(t, err)
	Same(t, "the rows of "+m.name, lines, want...)
}
