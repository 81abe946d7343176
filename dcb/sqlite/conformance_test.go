package sqlite_test

import (
	"path/filepath"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/testing/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) dcb.Store {
		backend, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "events.db"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := backend.Close(); err != nil {
				t.Error(err)
			}
		})
		return backend
	})
}
