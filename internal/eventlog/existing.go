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

// ErrBlank says that a file has no tables yet.
var ErrBlank = errors.New("the file is empty, and not a Duly store")

// OpenReadOnly opens a store, or the one in a cluster node's folder. It never
// creates or changes one, and every write through it fails.
func OpenReadOnly(ctx context.Context, path string) (*Log, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	realPath, c, err := ConnectReadOnly(path)
	if err != nil {
		return nil, fmt.Errorf("open store %q: %w", path, err)
	}
	return newLog(realPath, c, Options{}), nil
}

// OpenExisting is [Open] for a tool that writes to a store of one machine. It
// creates none, and refuses a cluster node's.
func OpenExisting(ctx context.Context, path string) (*Log, error) {
	realPath, c, err := ConnectReadOnly(path)
	if err == nil {
		err = errors.Join(c.RefuseReplica(realPath), c.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("open store %q: %w", path, err)
	}
	return Open(ctx, path, Options{})
}

// ConnectReadOnly checks that a store is at path, or in that node's folder, and also returns its real path.
func ConnectReadOnly(path string) (string, *Conn, error) {
	if err := CheckDriver(); err != nil {
		return "", nil, err
	}
	path = StoreIn(path)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("%w: check the path", fs.ErrNotExist)
	}
	path, err := CheckPath(path)
	if err != nil {
		return "", nil, err
	}
	c, err := Connect(path, url.Values{"mode": {"ro"}})
	if err != nil {
		return "", nil, Explain(err)
	}
	blank, err := c.Identify()
	if blank {
		err = ErrBlank
	}
	if err != nil {
		_ = c.Close()
		return "", nil, Explain(err)
	}
	return path, c, nil
}

// StoreIn returns the file in a node's folder, and any other path as it is.
func StoreIn(path string) string {
	if inside := filepath.Join(path, nodeEventsFile); path != "" && InNodeFolder(inside) {
		return inside
	}
	return path
}

// InNodeFolder also knows a node whose file is missing, damaged or still empty.
func InNodeFolder(path string) bool {
	return filepath.Base(path) == nodeEventsFile && Exists(filepath.Join(filepath.Dir(path), nodeRaftFile))
}

// Exists is also true for a broken link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsReplica reports whether the file is a cluster node's.
func (l *Log) IsReplica(ctx context.Context) (bool, error) {
	return WithReader(ctx, l, func(c *Conn) (bool, error) { return c.IsReplica(l.path) })
}

// IsReplica reports whether the connection's file, which is at path, is a cluster node's.
func (c *Conn) IsReplica(path string) (bool, error) {
	progress, err := c.progress()
	return progress.Cluster != "" || InNodeFolder(path), err
}

// RefuseReplica returns [ReplicaRefusal] for a cluster node's file.
func (c *Conn) RefuseReplica(path string) error {
	replica, err := c.IsReplica(path)
	if replica {
		return ReplicaRefusal()
	}
	return Explain(err)
}

// ReplicaRefusal is the error for a tool that would write to a cluster node's file.
func ReplicaRefusal() error {
	return dcb.Reject("it belongs to a cluster node, and only the cluster may write there: " +
		"give instructions through a console with --url; " +
		"to import or restore, do so into a file elsewhere and found a cluster from it with `duly cluster import`")
}
