package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/hashicorp/raft"
)

// Import founds a cluster from a single machine's file, with its events, keys,
// bookmarks and lease tokens. The file is copied, and must not be in use. Call it
// once, for one node, whose folder must be empty; then [Open] that node, and the
// others with empty folders. It is the only voter until they have caught up.
func Import(ctx context.Context, config Config, file string) error {
	config = config.withDefaults()
	if err := importFile(ctx, config, file); err != nil {
		return fmt.Errorf("import %s: %w", file, err)
	}
	return nil
}

func importFile(ctx context.Context, config Config, file string) error {
	if err := config.check(); err != nil {
		return err
	}
	if _, err := hasNode(config.Dir); err != nil {
		return err
	}
	f, err := openFolder(ctx, config)
	if err != nil {
		return err
	}
	defer f.Close()
	if f.identity().ID != "" {
		return dcb.Reject("%s is already the folder of node %s: import into an empty one", config.Dir, nameOf(f.identity().ID))
	}
	if err = eventlog.CopyIdle(ctx, file, f.eventsPath()); err == nil {
		err = foundOnCopy(ctx, f, config)
	}
	if err != nil {
		_ = os.Remove(f.eventsPath())
		_ = os.Remove(f.raftPath())
	}
	return err
}

func foundOnCopy(ctx context.Context, f *folder, config Config) error {
	events, err := eventlog.Open(ctx, f.eventsPath(), eventlog.Options{SoleWriter: true})
	if err != nil {
		return err
	}
	return errors.Join(foundCluster(ctx, f, events, config, 1, 0), events.Close())
}

// Recover makes a stopped node the only member of a new cluster, which starts
// with all that the node's folder holds. It is for when most voters are lost for
// good. Writes that had not reached this node are lost, acknowledged or not.
//
// Afterwards [Open] the node, and the others with empty folders. A node of the old
// cluster is refused by the new one, but could still form a quorum with its own kind.
func Recover(ctx context.Context, config Config) error {
	config = config.withDefaults()
	if err := recoverFolder(ctx, config); err != nil {
		return fmt.Errorf("recover the cluster from %s: %w", config.Dir, err)
	}
	return nil
}

// lostTokens is more than the lost nodes can have granted without this one.
// Tokens are also kept outside the log, where they must never go back.
const lostTokens = 1_000_000

func recoverFolder(ctx context.Context, config Config) error {
	if err := config.check(); err != nil {
		return err
	}
	errEmpty := eventlog.Mistake("it is not the folder of a cluster's member: choose a node that has one")
	if existing, err := hasNode(config.Dir); err != nil {
		return err
	} else if !existing {
		return errEmpty
	}
	f, err := openFolder(ctx, config)
	if errors.Is(err, errInUse) {
		return dcb.Reject("it is %w: stop it first", errInUse)
	} else if err != nil {
		return err
	}
	defer f.Close()
	last, err := f.LastIndex()
	if err != nil {
		return err
	}
	if last == 0 && f.marker().Index == 0 {
		return errEmpty
	}
	if err := f.identity().checkName(config); err != nil {
		return err
	}
	events, state, err := f.openEvents(ctx)
	if err != nil {
		return err
	}
	defer events.Close()
	if state.Applied < f.marker().Index {
		return dcb.Reject("its %s is older than its raft log: "+
			"choose another node, or use `duly cluster import` on the newest file there is", eventsFile)
	}
	// What this node does not know to be committed may still have been acknowledged.
	for index := state.Applied + 1; index <= last; index++ {
		var entry raft.Log
		if err := f.GetLog(index, &entry); err != nil {
			return fmt.Errorf("read entry %d of the raft log: %w", index, err)
		}
		changes, err := decodeChanges([]*raft.Log{&entry}, 0)
		if err != nil {
			return err
		}
		if _, _, err := events.Follow(ctx, f.identity().Cluster, changes); err != nil {
			return err
		}
	}
	return foundCluster(ctx, f, events, config, max(last, state.Applied)+1, lostTokens)
}

// foundCluster makes the folder that of a new cluster's only member, whose log begins
// with a marker at index, so that whoever joins gets a copy of the file. The
// identity changes last: until then Open refuses the folder.
func foundCluster(ctx context.Context, f *folder, events *eventlog.Log, config Config, index uint64, skipTokens int64) error {
	self := newIdentity(config.Node)
	founders := []raft.Server{{ID: self.ID, Address: raft.ServerAddress(config.Peers[config.Node])}}
	self.Cluster = clusterID(founders)
	if err := events.Found(ctx, self.Cluster, index, skipTokens); err != nil {
		return err
	}
	err := f.mark(raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: "founding", Index: index,
		Configuration: raft.Configuration{Servers: founders}, ConfigurationIndex: index,
	})
	if err != nil {
		return err
	}
	if err := f.DeleteRange(0, index); err != nil {
		return err
	}
	return f.setIdentity(self)
}
