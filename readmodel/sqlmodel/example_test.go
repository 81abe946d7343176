package sqlmodel_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

type (
	OrderPlaced struct {
		Order string `json:"order"`
		City  string `json:"city"`
	}
	OrderShipped struct {
		Order string `json:"order"`
	}
)

func (OrderPlaced) EventType() string  { return "OrderPlaced" }
func (OrderShipped) EventType() string { return "OrderShipped" }

func openOrders(db *sqlx.DB) *sqlmodel.Model {
	return sqlmodel.New("OpenOrders",
		sqlmodel.Config{DB: db, Scope: sqlmodel.Local, Version: 1, Reset: `
			DROP TABLE IF EXISTS open_orders;
			CREATE TABLE open_orders (id TEXT PRIMARY KEY, city TEXT, placed BIGINT, event TEXT, flow TEXT)`},
		sqlmodel.On(func(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[OrderPlaced]) error {
			_, err := tx.ExecContext(ctx, `INSERT INTO open_orders VALUES ($1, $2, $3, $4, $5)`,
				e.Data.Order, e.Data.City, e.Position, e.ID, dcb.Correlation.ID(e))
			return err
		}),
		sqlmodel.On(func(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[OrderShipped]) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM open_orders WHERE id = $1`, e.Data.Order)
			return err
		}),
	)
}

func Example() {
	ctx := context.Background()
	backend, db, closeAll := openDatabases(ctx)
	defer closeAll()

	orders := openOrders(db)
	app, err := duly.Build(backend, duly.Config{Name: "shop", Features: []duly.Feature{func(b *duly.Builder) { b.Add(orders) }}})
	check(err)
	check(app.Start(ctx))
	defer func() { check(app.Stop(ctx)) }()

	result, err := app.Execute(ctx, dcb.Raise(OrderPlaced{Order: "o-1", City: "Ghent"}))
	check(err)
	var ids []string
	_, err = orders.ReadAt(ctx, result.Position, func(tx sqlmodel.Tx) error {
		return tx.SelectContext(ctx, &ids, `SELECT id FROM open_orders WHERE city = $1`, "Ghent")
	})
	check(err)
	fmt.Println(ids)
	// Output: [o-1]
}

type ordersToShip struct{ *sqlmodel.Model }

func (l ordersToShip) Due(ctx context.Context, request automation.DueRequest) (automation.Due[string, string], error) {
	var items []automation.Item[string, string]
	position, err := l.ReadAt(ctx, request.Position, func(tx sqlmodel.Tx) error {
		return tx.SelectContext(ctx, &items, `SELECT id, city AS value, event, flow AS correlationid, placed AS position
			FROM open_orders ORDER BY placed LIMIT $1`, request.Limit)
	})
	return automation.Due[string, string]{Items: slices.Values(items), Position: position, Backlog: len(items)}, err
}

// A type that embeds a model and has a Due method is an automation's to-do list.
func Example_todoList() {
	ctx := context.Background()
	backend, db, closeAll := openDatabases(ctx)
	defer closeAll()

	shipped := make(chan string, 2)
	ship := automation.New("ShipOrder", ordersToShip{openOrders(db)},
		func(ctx context.Context, w *automation.Writer, item automation.Item[string, string]) error {
			shipped <- item.ID + " to " + item.Value
			_, err := w.Raise(ctx, OrderShipped{Order: item.ID}, item.Key("shipped"))
			return err
		})
	app, err := duly.Build(backend, duly.Config{Name: "shop", Features: []duly.Feature{func(b *duly.Builder) { b.Add(ship) }}})
	check(err)
	check(app.Start(ctx))
	defer func() { check(app.Stop(ctx)) }()

	for _, order := range []OrderPlaced{{"o-1", "Ghent"}, {"o-2", "Lille"}} {
		_, err := app.Execute(ctx, dcb.Raise(order))
		check(err)
		fmt.Println(<-shipped)
	}
	// Output:
	// o-1 to Ghent
	// o-2 to Lille
}

func openDatabases(ctx context.Context) (*sqlite.Backend, *sqlx.DB, func()) {
	folder, err := os.MkdirTemp("", "duly")
	check(err)
	backend, err := sqlite.Open(ctx, filepath.Join(folder, "shop.db"))
	check(err)
	db, err := sqlx.Connect("sqlite3", filepath.Join(folder, "views.db")+"?_journal_mode=WAL")
	check(err)
	return backend, db, func() {
		check(db.Close())
		check(backend.Close())
		check(os.RemoveAll(folder))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
