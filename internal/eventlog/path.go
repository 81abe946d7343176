package eventlog

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// SmallestDatabase is the size in bytes of the smallest page that SQLite has.
const SmallestDatabase = 512

// CheckPath returns the absolute form of a path at which a store can be.
func CheckPath(path string) (string, error) {
	if path == "" || path == ":memory:" {
		return "", Mistake(`a store is a file: give its path, such as "app.db"`)
	}
	folder, name := filepath.Split(path)
	folder, err := realFolder(folder + ".")
	if errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(path, "file:") {
		return "", Mistake(`it looks like a URI: give its path, such as "app.db"`)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", Mistake("its folder does not exist: create the folder first")
	}
	if err != nil {
		return "", fmt.Errorf("its folder cannot be used: %w", err)
	}
	path = filepath.Join(folder, name)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return path, nil
	case err != nil:
		return "", err
	case info.IsDir():
		return "", Mistake(`it is a folder: name a file in it, such as "app.db"`)
	case !info.Mode().IsRegular(), info.Size() > 0 && info.Size() < SmallestDatabase:
		return "", ErrForeign // SQLite would take a file of one byte for empty.
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	return path, inspect(path)
}

// realFolder resolves links before it joins, since ".." after a link leads
// elsewhere than it reads.
func realFolder(folder string) (string, error) {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return "", err
	}
	if !strings.HasPrefix(folder, "..") {
		return filepath.Abs(folder)
	}
	working, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(working + string(filepath.Separator) + folder)
}

// inspect refuses a foreign or newer file without the recovery and checkpoint
// that a writing connection would run on it. It may race with another process,
// so whatever else goes wrong is left for that connection to find.
func inspect(path string) error {
	parameters := url.Values{"mode": {"ro"}}
	if _, err := os.Stat(path + "-wal"); err != nil {
		parameters.Set("immutable", "1") // creates no -wal and -shm files
	}
	c, err := Connect(path, parameters)
	if err == nil {
		_, err = c.Identify()
		_ = c.Close()
	}
	switch {
	case errors.Is(err, ErrForeign), FaultOf(err) == FaultNotADatabase:
		return ErrForeign
	case errors.As(err, new(newerFormatError)):
		return err
	}
	return nil
}
