package eventlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/duly-go/duly/dcb"
)

// The names that package cluster gives to the files in a node's folder.
const (
	nodeEventsFile = "events.db"
	nodeRaftFile   = "raft.db"
)

var errBlank = errors.New("the file is empty, and not a Duly store")

// OpenReadOnly opens a store, or the one in a cluster node's folder. It never
// creates or changes one, and every write through it fails.
func OpenReadOnly(ctx context.Context, path string) (*Log, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	realPath, c, err := connectReadOnly(path)
	if err != nil {
		return nil, fmt.Errorf("open store %q: %w", path, err)
	}
	return newLog(realPath, c, Options{}), nil
}

// OpenExisting is [Open] for a tool that writes to a store of one machine. It
// creates none, and refuses a cluster node's.
func OpenExisting(ctx context.Context, path string) (*Log, error) {
	realPath, c, err := connectReadOnly(path)
	if err == nil {
		err = errors.Join(c.refuseReplica(realPath), c.close())
	}
	if err != nil {
		return nil, fmt.Errorf("open store %q: %w", path, err)
	}
	return Open(ctx, path, Options{})
}

func connectReadOnly(path string) (string, *conn, error) {
	if err := checkDriver(); err != nil {
		return "", nil, err
	}
	path = storeIn(path)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("%w: check the path", fs.ErrNotExist)
	}
	path, err := checkPath(path)
	if err != nil {
		return "", nil, err
	}
	c, err := connect(path, url.Values{"mode": {"ro"}})
	if err != nil {
		return "", nil, explain(err)
	}
	blank, err := c.identify()
	if blank {
		err = errBlank
	}
	if err != nil {
		_ = c.close()
		return "", nil, explain(err)
	}
	return path, c, nil
}

// storeIn returns the file in a node's folder, and any other path as it is.
func storeIn(path string) string {
	if inside := filepath.Join(path, nodeEventsFile); path != "" && inNodeFolder(inside) {
		return inside
	}
	return path
}

// inNodeFolder also knows a node whose file is missing, damaged or still empty.
func inNodeFolder(path string) bool {
	return filepath.Base(path) == nodeEventsFile && present(filepath.Join(filepath.Dir(path), nodeRaftFile))
}

func present(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsReplica reports whether the file is a cluster node's.
func (l *Log) IsReplica(ctx context.Context) (bool, error) {
	return withReader(ctx, l, func(c *conn) (bool, error) { return c.isReplica(l.path) })
}

func (c *conn) isReplica(path string) (bool, error) {
	progress, err := c.progress()
	return progress.Cluster != "" || inNodeFolder(path), err
}

func (c *conn) refuseReplica(path string) error {
	replica, err := c.isReplica(path)
	if replica {
		return errReplica()
	}
	return explain(err)
}

func errReplica() error {
	return dcb.Reject("it belongs to a cluster node, and only the cluster may write there: " +
		"give instructions through a console with --url; " +
		"to import or restore, do so into a file elsewhere and found a cluster from it with `duly cluster import`")
}

// writablePath is checkPath for a store that is about to be made or written to
// from outside an app.
func writablePath(path string) (string, error) {
	if err := checkDriver(); err != nil {
		return "", err
	}
	if inNodeFolder(storeIn(path)) {
		return "", errReplica()
	}
	return checkPath(path)
}
