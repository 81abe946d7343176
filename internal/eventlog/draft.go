package eventlog

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
)

// A Meter is told how far a long piece of work has come, by one goroutine at a
// time. The total is 0 if it is not known.
type Meter func(stage string, done, total int64)

func (m Meter) tell(stage string, done, total int64) {
	if m != nil {
		m(stage, done, total)
	}
}

// Contents sums up a store.
type Contents struct {
	Events    int64 `json:"events"`
	Keys      int64 `json:"keys"`
	Bookmarks int64 `json:"bookmarks"`
}

func (c *conn) contents() (contents Contents, err error) {
	const counts = "SELECT (SELECT max(position) FROM events), (SELECT count(*) FROM keys), (SELECT count(*) FROM bookmarks)"
	err = c.query(counts, func(r row) bool {
		contents = Contents{Events: r.integer(0), Keys: r.integer(1), Bookmarks: r.integer(2)}
		return false
	})
	return contents, err
}

// A draft is a copy of a store beside its target, whose name it takes only once
// it is whole and on disk.
type draft struct{ path, target string }

// newDraft copies one moment of the store at source, which is no more widely
// readable than that store.
func newDraft(ctx context.Context, source, target string, meter Meter) (draft, error) {
	d := draft{path: target + ".partial-" + strings.ToLower(rand.Text()[:8]), target: target}
	info, err := os.Stat(source)
	if err != nil {
		return d, err
	}
	file, err := os.OpenFile(d.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, info.Mode().Perm()|0o600)
	if err != nil {
		return d, err
	}
	if err = file.Close(); err == nil {
		err = d.fill(ctx, source, info.Size(), meter)
	}
	if err != nil {
		d.discard()
	}
	return d, err
}

func (d draft) fill(ctx context.Context, source string, size int64, meter Meter) error {
	c, err := connect(source, url.Values{"mode": {"ro"}})
	if err != nil {
		return explain(err)
	}
	copied := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() { d.watch(copied, size, meter) })
	err = c.copyTo(ctx, d.path)
	close(copied)
	watching.Wait()
	return errors.Join(ctx.Err(), err, c.close())
}

// watch reports the draft's growth, since SQLite says nothing while it copies.
func (d draft) watch(copied <-chan struct{}, size int64, meter Meter) {
	for {
		select {
		case <-copied:
			return
		case <-time.After(100 * time.Millisecond):
		}
		if info, err := os.Stat(d.path); err == nil {
			meter.tell("copying", info.Size(), max(size, info.Size()))
		}
	}
}

// seal detaches the copy from any cluster and from the holders of its leases,
// lets amend change it, and syncs it.
func (d draft) seal(amend func(*conn) error) (Contents, error) {
	c, err := connect(d.path, url.Values{"mode": {"rw"}})
	if err != nil {
		return Contents{}, explain(err)
	}
	var contents Contents
	err = c.script("DELETE FROM meta WHERE name = 'replica'; UPDATE leases SET holder = ''")
	if err == nil {
		contents, err = c.contents()
	}
	if err == nil && amend != nil {
		err = amend(c)
	}
	if err = errors.Join(err, c.close()); err != nil {
		return Contents{}, explain(err)
	}
	return contents, syncPath(d.path, os.O_RDWR)
}

// publish gives the draft its target's name, unless something has taken that.
func (d draft) publish() error {
	if err := addName(d.path, d.target); err != nil {
		return err
	}
	d.discard()
	return SyncFolderOf(d.target)
}

func (d draft) discard() {
	for _, suffix := range []string{"", "-journal", "-wal", "-shm"} {
		_ = os.Remove(d.path + suffix)
	}
}

// addName never replaces a file. On a disk without hard links the old name is lost.
func addName(path, name string) error {
	err := os.Link(path, name)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrExist) || present(name):
		return dcb.Reject("%q has appeared meanwhile, and was left as it is", name)
	}
	return os.Rename(path, name)
}

// SyncFolderOf makes the name of a new file or folder durable.
func SyncFolderOf(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call
	}
	return syncPath(filepath.Dir(path), os.O_RDONLY)
}

func syncPath(path string, flag int) error {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
