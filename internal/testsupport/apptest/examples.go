package apptest

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb/sqlite"
)

// Check lets an example panic on an error.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Run starts an example's app on a temporary file.
func Run(ctx context.Context, components ...duly.Component) (app *duly.App, stop func()) {
	folder, err := os.MkdirTemp("", "example")
	Check(err)
	backend, err := sqlite.Open(ctx, filepath.Join(folder, "example.db"))
	Check(err)
	app, err = duly.Build(backend, duly.Config{
		Name: "example", Logger: slog.New(slog.DiscardHandler),
		Features: []duly.Feature{func(b *duly.Builder) { b.Add(components...) }},
	})
	Check(err)
	Check(app.Start(ctx))
	return app, func() { Check(errors.Join(app.Stop(ctx), backend.Close(), os.RemoveAll(folder))) }
}
