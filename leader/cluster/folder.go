package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The files in a node's folder.
const (
	raftFile   = "raft.db"
	eventsFile = "events.db"
	// copyPattern names the copies of the events file that are on their way in or out.
	copyPattern = "events.db.copy-*"
)

// The identity and the marker stand beside raft's votes and log, so that a node
// cannot lose those and still pass for the member it was.
const (
	identityKey = "DulyIdentity"
	markerKey   = "DulyMarker"
)

type identity struct {
	ID raft.ServerID `json:"id"`
	// Cluster is empty until the node has founded or joined one.
	Cluster string `json:"cluster"`
	// Run rises with every start.
	Run int64 `json:"run"`
}

func newIdentity(name string) identity {
	return identity{ID: raft.ServerID(name + "/" + rand.Text()[:12])}
}

func (i identity) checkName(config Config) error {
	if name := nameOf(i.ID); name != config.Node {
		return eventlog.Mistake("%s is the folder of node %s: give each node its own", config.Dir, name)
	}
	return nil
}

// A folder is a node's folder, locked, and raft's log and stable store in it.
type folder struct {
	*raftboltdb.BoltStore
	log    raft.LogStore // takes the writes to the raft log: the BoltStore, or a test's wrapper
	recent recentEntries
	dir    string
	disk   *disk // retries the writes to the BoltStore

	// changeMu keeps a change of these together with the check before it. Readers need no lock.
	changeMu     sync.Mutex
	self         atomic.Pointer[identity]
	newestMarker atomic.Pointer[raft.SnapshotMeta]
}

// hasNode reports whether dir is a node's folder, as against a place for a new one.
func hasNode(dir string) (bool, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return false, eventlog.Mistake("%s is a file, and a node needs a folder: "+
			"name one, and use `duly cluster import` to start from a single machine's file", dir)
	}
	if exists(filepath.Join(dir, raftFile)) {
		return true, nil
	}
	return false, checkNoEvents(dir)
}

func checkNoEvents(dir string) error {
	if exists(filepath.Join(dir, eventsFile)) {
		return dcb.Reject("%s holds %s without the %s that goes with it: "+
			"give the node an empty folder to join anew, or use `duly cluster import` to found a cluster from that file",
			dir, eventsFile, raftFile)
	}
	return nil
}

var errInUse = errors.New("in use by a running node")

// makeFolder syncs a new folder's name, which neither Bolt nor SQLite does.
func makeFolder(dir string) error {
	if exists(dir) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return eventlog.SyncFolderOf(filepath.Clean(dir))
}

// openFolder leaves the identity zero in a new folder.
func openFolder(ctx context.Context, config Config) (*folder, error) {
	if err := makeFolder(config.Dir); err != nil {
		return nil, err
	}
	path := filepath.Join(config.Dir, raftFile)
	store, err := raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		BoltOptions:             &bbolt.Options{Timeout: 200 * time.Millisecond, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, dcb.Reject("the folder %s is %w: stop that, or give this node its own folder", config.Dir, errInUse)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	f := &folder{BoltStore: store, log: store, dir: config.Dir, disk: newDisk(ctx, config, path)}
	err = errors.Join(loadKey(f, identityKey, &f.self), loadKey(f, markerKey, &f.newestMarker))
	if err == nil && f.identity().ID == "" {
		err = checkNoEvents(f.dir)
	}
	if err != nil {
		store.Close()
		return nil, err
	}
	return f, nil
}

func loadKey[T any](f *folder, key string, into *atomic.Pointer[T]) error {
	into.Store(new(T))
	encoded, err := f.Get([]byte(key))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into.Load())
}

func storeKey[T any](f *folder, key string, into *atomic.Pointer[T], value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := f.Set([]byte(key), encoded); err != nil {
		return err
	}
	into.Store(&value)
	return nil
}

func (f *folder) identity() identity        { return *f.self.Load() }
func (f *folder) marker() raft.SnapshotMeta { return *f.newestMarker.Load() }
func (f *folder) eventsPath() string        { return filepath.Join(f.dir, eventsFile) }

func (f *folder) raftPath() string { return filepath.Join(f.dir, raftFile) }

func (f *folder) openEvents(ctx context.Context) (*eventlog.Log, eventlog.ReplicaState, error) {
	file, err := eventlog.Open(ctx, f.eventsPath(), eventlog.Options{SoleWriter: true})
	if err != nil {
		return nil, eventlog.ReplicaState{}, err
	}
	state, err := file.ReplicaState(ctx)
	if err != nil {
		file.Close()
		return nil, state, fmt.Errorf("%s: %w", f.eventsPath(), err)
	}
	return file, state, nil
}

func (f *folder) setIdentity(self identity) error { return storeKey(f, identityKey, &f.self, self) }

// adoptCluster makes cluster this node's own for good, unless it has another.
func (f *folder) adoptCluster(cluster string) error {
	if f.identity().Cluster == "" && cluster != "" {
		f.changeMu.Lock()
		defer f.changeMu.Unlock()
		if self := f.identity(); self.Cluster == "" {
			self.Cluster = cluster
			return f.setIdentity(self)
		}
	}
	if own := f.identity().Cluster; own != cluster || own == "" {
		return rpc.Refuse("it belongs to cluster %q, not %.40q", own, cluster)
	}
	return nil
}

func (f *folder) mark(marker raft.SnapshotMeta) error {
	f.changeMu.Lock()
	defer f.changeMu.Unlock()
	if marker.Index < f.marker().Index {
		return nil
	}
	return storeKey(f, markerKey, &f.newestMarker, marker)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
