package sqlite_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
)

func ExampleBackend_Backup() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "backups")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()
	backend, err := sqlite.Open(ctx, filepath.Join(folder, "bank.db"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = backend.Close() }()

	for range 2 {
		err := backend.Backup(ctx, filepath.Join(folder, "bank-2026-03-02.db"))
		fmt.Println("made:", err == nil, "name taken:", errors.Is(err, dcb.ErrRejected))
	}
	// Output:
	// made: true name taken: false
	// made: false name taken: true
}
