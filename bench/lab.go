package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	// crowd is the number of concurrent writers.
	crowd = 64
	// keptStores is the folder that outlives a run with -keep.
	keptStores = "duly-bench-stores"
)

type sizes struct {
	// history is the number of events in a filled store, a multiple of ten blocks.
	history int
	// items is the length of a list to drain, and slowItems that of one where a
	// side commits once for each.
	items, slowItems int
	// samples is the number of latencies in a round.
	samples int
	// slowRounds replaces rounds where one takes many seconds.
	rounds, slowRounds int
	// burst is the length of a round that is bounded by time.
	burst time.Duration
	soak  time.Duration
}

func fullSizes() sizes {
	return sizes{
		history: 1_000_000, items: 20_000, slowItems: 20_000, samples: 150,
		rounds: 5, slowRounds: 3, burst: 1500 * time.Millisecond,
	}
}

func quickSizes() sizes {
	return sizes{history: 250_000, items: 20_000, slowItems: 4_000, samples: 75, rounds: 3, slowRounds: 3, burst: time.Second}
}

// A lab is what the benchmarks of a run share: sizes, files and the profile.
type lab struct {
	sizes
	root, stores string
	progress     io.Writer
	profiler     *profiler
}

func newLab(o options, progress io.Writer) (*lab, error) {
	dir, err := filepath.Abs(o.dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp(dir, "duly-bench-")
	if err != nil {
		return nil, err
	}
	l := &lab{sizes: o.sizes, root: root, stores: filepath.Join(root, "stores"), progress: progress, profiler: &profiler{path: o.cpu}}
	if o.keep {
		l.stores = filepath.Join(dir, keptStores)
	}
	return l, os.MkdirAll(l.stores, 0o750)
}

func (l *lab) close() error { return os.RemoveAll(l.root) }

func (l *lab) say(format string, args ...any) { fmt.Fprintf(l.progress, format+"\n", args...) }

func (l *lab) scratch() string { return filepath.Join(l.root, "scratch") }

// folder returns an empty folder that lasts until the next sweep.
func (l *lab) folder() (string, error) {
	if err := os.MkdirAll(l.scratch(), 0o750); err != nil {
		return "", err
	}
	return os.MkdirTemp(l.scratch(), "")
}

func (l *lab) sweep() error { return os.RemoveAll(l.scratch()) }

// A fixture is a store that is costly to fill, so that is done once.
type fixture struct {
	name string
	fill func(dir string) error
}

// shared returns the fixture's folder, warm, for a benchmark that only reads.
func (l *lab) shared(f fixture) (string, error) {
	dir := filepath.Join(l.stores, f.name)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		began := time.Now()
		l.say("  filling %s", f.name)
		draft, err := l.folder()
		if err != nil {
			return "", err
		}
		if err := f.fill(draft); err != nil {
			return "", fmt.Errorf("fill %s: %w", f.name, err)
		}
		if err := os.Rename(draft, dir); err != nil {
			return "", err
		}
		l.say("  filled in %s", time.Since(began).Round(100*time.Millisecond))
	}
	return dir, warm(dir)
}

// private returns a warm copy of the fixture's folder.
func (l *lab) private(f fixture) (string, error) {
	original, err := l.shared(f)
	if err != nil {
		return "", err
	}
	dir, err := l.folder()
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, os.DirFS(original)); err != nil {
		return "", err
	}
	return dir, warm(dir)
}

// warm reads a folder into the page cache, and syncs it so that no trial pays for
// writing a copy. Its stores must be closed: closing a file drops SQLite's locks.
func warm(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, file)
		return cmp.Or(err, file.Sync(), file.Close())
	})
}
