package sqlmodel_test

import (
	"path/filepath"
	"testing"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

func TestBuildRefusesAModelOnTheEventStoresFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events.db")
	store, err := sqlite.Open(t.Context(), path)
	apptest.Must(t, err)
	t.Cleanup(func() { apptest.Must(t, store.Close()) })

	config := sqlmodel.Config{DB: openSQLiteAt(t, path), Scope: sqlmodel.Local, Reset: resetJobs}
	model := sqlmodel.New("Jobs", config, sqlmodel.On(insertJob))
	_, err = duly.Build(store, duly.Config{Name: "test", Features: []duly.Feature{func(b *duly.Builder) { b.Add(model) }}})
	says(t, err, `"Jobs" is on an event store's file`)
	says(t, err, "a file of its own")
}
