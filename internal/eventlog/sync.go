package eventlog

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// SyncFolderOf makes the name of a new file or folder durable.
func SyncFolderOf(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call
	}
	return SyncPath(filepath.Dir(path), os.O_RDONLY)
}

// SyncPath syncs a file or folder, which it opens with the flag.
func SyncPath(path string, flag int) error {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
