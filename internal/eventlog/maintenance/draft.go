package maintenance

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/ops"
)

func report(progress ops.ProgressFunc, stage string, done, total int64) {
	if progress != nil {
		progress(stage, done, total)
	}
}

func contentsOf(c *eventlog.Conn) (contents ops.Contents, err error) {
	const counts = "SELECT (SELECT max(position) FROM events), (SELECT count(*) FROM keys), (SELECT count(*) FROM bookmarks)"
	err = c.Query(counts, func(r eventlog.Row) bool {
		contents = ops.Contents{Events: r.Integer(0), Keys: r.Integer(1), Bookmarks: r.Integer(2)}
		return false
	})
	return contents, err
}

// A draft is a copy of a store beside its target, whose name it takes only once
// it is whole and on disk.
type draft struct{ path, target string }

// newDraft copies one moment of the store at source, which is no more widely
// readable than that store.
func newDraft(ctx context.Context, source, target string, progress ops.ProgressFunc) (draft, error) {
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
		err = d.fill(ctx, source, info.Size(), progress)
	}
	if err != nil {
		d.discard()
	}
	return d, err
}

func (d draft) fill(ctx context.Context, source string, size int64, progress ops.ProgressFunc) error {
	c, err := eventlog.Connect(source, url.Values{"mode": {"ro"}})
	if err != nil {
		return eventlog.Explain(err)
	}
	copied := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() { d.watch(copied, size, progress) })
	err = c.CopyTo(ctx, d.path)
	close(copied)
	watching.Wait()
	return errors.Join(ctx.Err(), err, c.Close())
}

// watch reports the draft's growth, since SQLite says nothing while it copies.
func (d draft) watch(copied <-chan struct{}, size int64, progress ops.ProgressFunc) {
	for {
		select {
		case <-copied:
			return
		case <-time.After(100 * time.Millisecond):
		}
		if info, err := os.Stat(d.path); err == nil {
			report(progress, "copying", info.Size(), max(size, info.Size()))
		}
	}
}

// finish detaches the copy from any cluster and from the holders of its leases,
// applies change if there is one, and syncs it.
func (d draft) finish(change func(*eventlog.Conn) error) (ops.Contents, error) {
	c, err := eventlog.Connect(d.path, url.Values{"mode": {"rw"}})
	if err != nil {
		return ops.Contents{}, eventlog.Explain(err)
	}
	var contents ops.Contents
	err = c.Script("DELETE FROM meta WHERE name = 'replica'; UPDATE leases SET holder = ''")
	if err == nil {
		contents, err = contentsOf(c)
	}
	if err == nil && change != nil {
		err = change(c)
	}
	if err = errors.Join(err, c.Close()); err != nil {
		return ops.Contents{}, eventlog.Explain(err)
	}
	return contents, eventlog.SyncPath(d.path, os.O_RDWR)
}

// publish gives the draft its target's name, unless something has taken that.
func (d draft) publish() error {
	if err := linkOrRename(d.path, d.target); err != nil {
		return err
	}
	d.discard()
	return eventlog.SyncFolderOf(d.target)
}

func (d draft) discard() {
	for _, suffix := range []string{"", "-journal", "-wal", "-shm"} {
		_ = os.Remove(d.path + suffix)
	}
}

// linkOrRename never replaces a file. On a disk without hard links the old name is lost.
func linkOrRename(path, name string) error {
	err := os.Link(path, name)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrExist) || eventlog.Exists(name):
		return dcb.Reject("%q has appeared meanwhile, and was left as it is", name)
	}
	return os.Rename(path, name)
}
