package cluster

import (
	"context"
	"errors"
)

const (
	// The raft log is marked after so many entries or bytes, and then cut at the
	// marker before. A node that is less far behind needs no copy.
	compactEntries = 8192
	compactBytes   = 64 << 20
	// spareEntries are kept before the older marker, so that raft can check the entry before those that it sends.
	spareEntries = 16
)

func (n *Node) compactLoop(ctx context.Context, entries uint64) {
	for sleep(ctx, nil, n.config.ElectionTimeout) {
		marked, applied := n.folder.marker().Index, n.raft.AppliedIndex()
		due := applied >= marked+entries || applied > marked && n.machine.unmarkedBytes.Load() >= compactBytes
		// Cutting under a follower that has just fetched a copy would send it for another.
		if !due || n.transport.someoneNeeds(marked) {
			continue
		}
		settings := n.raft.ReloadableConfig()
		settings.TrailingLogs = max(n.raft.LastIndex(), marked) - marked + spareEntries
		err := n.raftTasks.await(ctx, func() error { return errors.Join(n.raft.ReloadConfig(settings), n.raft.Snapshot().Error()) })
		if err != nil {
			n.config.Logger.Debug("the raft log is not compacted yet", "error", err)
		}
	}
}
