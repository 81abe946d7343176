package cluster

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/hashicorp/raft"
)

// A stateMachine is raft's state machine: it applies the log to the node's file.
type stateMachine struct {
	node *Node
	file *eventlog.Log
	disk *disk // retries the writes to file

	// writeMu is held while the file changes, and until state shows that. Readers need no lock.
	writeMu  sync.Mutex
	state    atomic.Pointer[eventlog.ReplicaState]
	advanced signal // state has changed

	// Atomic, and independent of each other.
	awaited       atomic.Pointer[awaitedEntry]
	halted        atomic.Bool  // the node closed before an entry was applied, so none after it may be
	unmarkedBytes atomic.Int64 // the size of the entries since the last marker
}

// An awaitedEntry is the entry that this node's proposer waits for.
type awaitedEntry struct {
	id eventlog.WriteID
	// outcomes gets nil if the entry came inside a copy of the file.
	outcomes chan []eventlog.Outcome
}

var _ raft.BatchingFSM = (*stateMachine)(nil)

func (m *stateMachine) applied() uint64    { return m.state.Load().Applied }
func (m *stateMachine) head() dcb.Position { return m.state.Load().Head }

// leases must not be changed.
func (m *stateMachine) leases() map[string]eventlog.Holding { return m.state.Load().Leases }

func (m *stateMachine) waitApplied(ctx context.Context, index uint64) error {
	if m.applied() >= index {
		return nil
	}
	return m.advanced.until(ctx, func() bool { return m.applied() >= index })
}

func (m *stateMachine) awaitEntry(id eventlog.WriteID) <-chan []eventlog.Outcome {
	e := &awaitedEntry{id: id, outcomes: make(chan []eventlog.Outcome, 1)}
	m.awaited.Store(e)
	return e.outcomes
}

func (m *stateMachine) Apply(entry *raft.Log) any { return m.ApplyBatch([]*raft.Log{entry})[0] }

// ApplyBatch never skips an entry: it stays until the file has taken them all.
func (m *stateMachine) ApplyBatch(entries []*raft.Log) []any {
	n := m.node
	n.transport.announceCommit()
	m.unmarkedBytes.Add(int64(sizeOf(entries)))
	responses := make([]any, len(entries))
	if m.halted.Load() {
		return responses
	}
	// The log goes on from the marker, so a file behind that is restored first.
	err := m.waitApplied(n.raftTasks.ctx, n.folder.marker().Index)
	if err == nil {
		err = m.disk.write(sizeOf(entries), func() error { return m.applyToFile(entries) })
	}
	if err != nil {
		m.halted.Store(true)
	}
	return responses
}

func (m *stateMachine) applyToFile(entries []*raft.Log) error {
	m.writeMu.Lock()
	defer m.writeMu.Unlock()
	changes, err := decodeChanges(entries, m.applied())
	if err != nil || len(changes) == 0 {
		return err
	}
	state, outcomes, err := m.file.Follow(m.node.raftTasks.ctx, m.node.folder.identity().Cluster, changes)
	if err != nil {
		return err
	}
	m.publish(state, func(id eventlog.WriteID) []eventlog.Outcome {
		for i := range changes {
			if changes[i].ID == id {
				return outcomes[i]
			}
		}
		return nil
	})
	return nil
}

func decodeChanges(entries []*raft.Log, after uint64) ([]eventlog.Change, error) {
	var changes []eventlog.Change
	for _, entry := range entries {
		if entry.Index <= after {
			continue
		}
		var change eventlog.Change
		if entry.Type == raft.LogCommand {
			var err error
			if change, err = decodeEntry(entry.Data); err != nil {
				return nil, fmt.Errorf("entry %d of the cluster's log: %w", entry.Index, err)
			}
		}
		change.Index = entry.Index
		changes = append(changes, change)
	}
	return changes, nil
}

// publish shows a change of the file to readers, claims and the proposer. It needs m.writeMu.
func (m *stateMachine) publish(state eventlog.ReplicaState, outcomesOf func(eventlog.WriteID) []eventlog.Outcome) {
	leasesChanged := state.Leases != nil
	if !leasesChanged {
		state.Leases = m.leases()
	}
	m.state.Store(&state)
	m.advanced.notify()
	if leasesChanged {
		m.node.claims.reconcile()
	}
	if e := m.awaited.Load(); e != nil && !e.id.After(state.Writers[e.id.Writer]) {
		taken := m.awaited.CompareAndSwap(e, nil)
		if taken {
			e.outcomes <- outcomesOf(e.id)
		}
	}
}

func (m *stateMachine) restore(ctx context.Context, path string) error {
	m.writeMu.Lock()
	defer m.writeMu.Unlock()
	if err := m.file.Restore(ctx, m.node.folder.identity().Cluster, path); err != nil {
		return err
	}
	return m.disk.write(0, func() error {
		state, err := m.file.ReplicaState(m.node.raftTasks.ctx)
		if err == nil {
			m.publish(state, func(eventlog.WriteID) []eventlog.Outcome { return nil })
		}
		return err
	})
}

// Snapshot has nothing to save: every transaction on the file is synced.
func (m *stateMachine) Snapshot() (raft.FSMSnapshot, error) {
	if m.halted.Load() {
		return nil, dcb.ErrClosed
	}
	m.unmarkedBytes.Store(0)
	return emptySnapshot{}, nil
}

// Restore has nothing to do: raft sees a snapshot only after the file is restored.
func (m *stateMachine) Restore(io.ReadCloser) error { return nil }
