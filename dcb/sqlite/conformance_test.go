package sqlite_test

import (
	"path/filepath"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/testing/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) dcb.Store { return openHandles(t, 1)[0] })
}

func TestConformanceOfASharedFile(t *testing.T) {
	storetest.RunShared(t, func(t *testing.T) []dcb.Store { return openHandles(t, 3) })
}

func openHandles(t *testing.T, count int) (handles []dcb.Store) {
	path := filepath.Join(t.TempDir(), "events.db")
	for range count {
		backend, err := sqlite.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := backend.Close(); err != nil {
				t.Error(err)
			}
		})
		handles = append(handles, backend)
	}
	return handles
}
