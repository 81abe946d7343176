package dulytest_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel/sqlmodel"
	"github.com/duly-go/duly/testing/dulytest"
)

const (
	resetCardRows  = `DROP TABLE IF EXISTS cards; CREATE TABLE cards (account TEXT, card TEXT CHECK (card <> ''))`
	selectCardRows = `SELECT account, card FROM cards ORDER BY card`
)

func openRows(t testing.TB) *sqlx.DB {
	db, err := sqlx.Connect("sqlite3", filepath.Join(t.TempDir(), "rows.db")+"?_journal_mode=WAL&_sync=OFF")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func insertCardRow(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[CardIssued]) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO cards VALUES ($1, $2)`, e.Data.Account, e.Data.Card)
	return err
}

func cardRows(db *sqlx.DB, scope sqlmodel.Scope) *sqlmodel.Model {
	return sqlmodel.New("Cards", sqlmodel.Config{DB: db, Scope: scope, Reset: resetCardRows, BatchSize: 2},
		sqlmodel.On(insertCardRow),
		sqlmodel.On(func(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[CardBlocked]) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM cards WHERE card = $1`, e.Data.Card)
			return err
		}))
}

func TestASQLModelThroughCrashes(t *testing.T) {
	for _, scope := range []sqlmodel.Scope{sqlmodel.Local, sqlmodel.Shared} {
		dulytest.CheckCrashes(t, func(t testing.TB) {
			dulytest.SQLModel(t, cardRows(openRows(t), scope)).
				Given(CardIssued{"a1", "c1"}, CardIssued{"a1", "c2"}, CardIssued{"a2", "c3"}, CardBlocked{"a1", "c1"}).
				WhenSettled().ThenQuery(selectCardRows, []any{"a1", "c2"}, []any{"a2", "c3"}).
				WhenRebuilt()
		})
	}
}

func TestASQLModelStallsAndIsSkippedOn(t *testing.T) {
	dulytest.SQLModel(t, cardRows(openRows(t), sqlmodel.Local)).
		Given(CardIssued{"a1", ""}, CardIssued{"a1", "c1"}).
		WhenSettled().ThenFailed("CHECK constraint").ThenQuery(selectCardRows).
		WhenInstructed(ops.Instruction{Action: ops.Skip}).ThenQuery(`SELECT count(*) FROM cards`, []any{1})
}

func TestASQLModelForgetsTheRowsOfAnEarlierTest(t *testing.T) {
	db := openRows(t)
	for _, card := range []string{"c1", "c2"} {
		dulytest.SQLModel(t, cardRows(db, sqlmodel.Local)).
			Given(CardIssued{"a1", card}).
			WhenSettled().ThenQuery(selectCardRows, []any{"a1", card})
	}
}

// numbering counts in memory, where no rollback reaches.
func numbering(t testing.TB) *sqlmodel.Model {
	count := 0
	return sqlmodel.New("Cards", sqlmodel.Config{DB: openRows(t), Scope: sqlmodel.Local, Reset: resetCardRows},
		sqlmodel.On(func(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[CardIssued]) error {
			count++
			e.Data.Card = fmt.Sprint(count)
			return insertCardRow(ctx, tx, e)
		}))
}

func TestSQLModelMistakesAreFound(t *testing.T) {
	mustFail(t, "ThenQuery", func(t testing.TB) {
		dulytest.CheckCrashes(t, func(t testing.TB) {
			dulytest.SQLModel(t, numbering(t)).Given(CardIssued{"a1", "c1"}).WhenSettled().ThenQuery(selectCardRows, []any{"a1", "1"})
		})
	}, "before Cards commits its rows", `+ ["a1","2"]`)
	for reset, want := range map[string]string{
		`CREATE TABLE IF NOT EXISTS cards (account TEXT, card TEXT)`: "Reset must empty every table",
		`CREATE TABLE cards (account TEXT, card TEXT)`:               "already exists",
	} {
		mustFail(t, "WhenRebuilt", func(t testing.TB) {
			model := sqlmodel.New("Cards", sqlmodel.Config{DB: openRows(t), Scope: sqlmodel.Local, Reset: reset},
				sqlmodel.On(insertCardRow))
			dulytest.SQLModel(t, model).
				Given(CardIssued{"a1", "c1"}).
				WhenSettled().ThenQuery(selectCardRows, []any{"a1", "c1"}).
				WhenRebuilt()
		}, want)
	}
}

type cardsToBlock struct{ *sqlmodel.Model }

func (l cardsToBlock) Due(ctx context.Context, request automation.DueRequest) (automation.Due[string, string], error) {
	var items []automation.Item[string, string]
	position, err := l.ReadAt(ctx, request.Position, func(tx sqlmodel.Tx) error {
		return tx.SelectContext(ctx, &items, `SELECT card AS id, account AS value FROM cards ORDER BY card`)
	})
	return automation.Due[string, string]{Items: slices.Values(items), Position: position}, err
}

func TestASQLTodoListThroughCrashes(t *testing.T) {
	for _, scope := range []sqlmodel.Scope{sqlmodel.Local, sqlmodel.Shared} {
		dulytest.CheckCrashes(t, func(t testing.TB) {
			block := automation.New("Block", cardsToBlock{cardRows(openRows(t), scope)},
				func(ctx context.Context, w *automation.Writer, item automation.Item[string, string]) error {
					_, err := w.Raise(ctx, CardBlocked{item.Value, item.ID}, item.Key("blocked"))
					return err
				})
			dulytest.Automation(t, block).Given(CardIssued{"a1", "c1"}, CardIssued{"a1", "c2"}).
				WhenBatchRuns().ThenEvents(CardBlocked{"a1", "c1"}, CardBlocked{"a1", "c2"}).ThenTodo()
		})
	}
}

func ExampleSQLModel() {
	fmt.Println(record(func(t testing.TB) {
		dulytest.SQLModel(t, cardRows(openRows(t), sqlmodel.Local)).
			Given(CardIssued{"a1", "c1"}, CardIssued{"a1", "c2"}, CardBlocked{"a1", "c1"}).
			WhenSettled().ThenQuery(selectCardRows, []any{"a1", "c1"})
	}))
	// Output:
	// the rows of "SELECT account, card FROM cards ORDER BY card" differ (-want +got):
	// - ["a1","c1"]
	// + ["a1","c2"]
}
