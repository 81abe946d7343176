package readmodel_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/readmodel"
)

// Each start folds only what came after the last stop.
func ExampleSnapshots() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "bank")
	apptest.Check(err)
	defer os.RemoveAll(folder)

	for range 2 {
		total := readmodel.NewPublishing("Total", dcb.NewFold(dcb.On(func(cents *int64, e dcb.Event[Deposited]) {
			fmt.Println("folding event", e.Position)
			*cents += e.Data.Cents
		})))
		total.Snapshots = readmodel.Snapshots{Dir: filepath.Join(folder, "snapshots"), Version: 1}

		backend, err := sqlite.Open(ctx, filepath.Join(folder, "bank.db"))
		apptest.Check(err)
		app, err := duly.Build(backend, duly.Config{
			Name: "bank", Logger: slog.New(slog.DiscardHandler),
			Features: []duly.Feature{func(b *duly.Builder) { b.Add(total) }},
		})
		apptest.Check(err)
		apptest.Check(app.Start(ctx))
		_, err = app.Execute(ctx, dcb.Raise(Deposited{Account: "A1", Cents: 500}))
		apptest.Check(err)
		cents, err := total.Latest(ctx)
		apptest.Check(errors.Join(err, app.Stop(ctx), backend.Close()))
		fmt.Println("total", cents)
	}
	// Output:
	// folding event 1
	// total 500
	// folding event 2
	// total 1000
}
