package eventlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/duly-go/duly/ops"
)

// Storage measures the files without opening them, which would drop SQLite's locks.
func (l *Log) Storage() (ops.Storage, error) {
	file, err := os.Stat(l.path)
	if err != nil {
		return ops.Storage{}, fmt.Errorf("measure the store: %w", err)
	}
	storage := ops.Storage{FileBytes: file.Size()}
	if wal, err := os.Stat(l.path + "-wal"); err == nil {
		storage.WALBytes = wal.Size()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return ops.Storage{}, fmt.Errorf("measure the store: %w", err)
	}
	return storage, nil
}
