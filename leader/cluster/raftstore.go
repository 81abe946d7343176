package cluster

import (
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

func (f *folder) StoreLog(entry *raft.Log) error { return f.StoreLogs([]*raft.Log{entry}) }

func (f *folder) StoreLogs(entries []*raft.Log) error {
	err := f.disk.write(sizeOf(entries), func() error { return f.log.StoreLogs(entries) })
	if err == nil {
		f.recent.add(entries)
	}
	return err
}

func (f *folder) GetLog(index uint64, entry *raft.Log) error {
	if f.recent.get(index, entry) {
		return nil
	}
	return f.BoltStore.GetLog(index, entry)
}

func (f *folder) DeleteRange(first, last uint64) error {
	f.recent.drop(first, last)
	return f.BoltStore.DeleteRange(first, last)
}

func (f *folder) Set(key, value []byte) error {
	return f.disk.write(0, func() error { return f.BoltStore.Set(key, value) })
}

// SetUint64 hides a failure, at which raft would panic. There is one only once
// the node is closing, and it sends nothing from then on.
func (f *folder) SetUint64(key []byte, value uint64) error {
	_ = f.disk.write(0, func() error { return f.BoltStore.SetUint64(key, value) })
	return nil
}

// recentEntries spares raft from decoding the newest entries again and again, as
// an idle leader does ten times a second. Raft's own cache has no limit in bytes.
type recentEntries struct {
	mu      sync.Mutex
	entries []*raft.Log
}

const (
	recentCount = 64
	recentBytes = 32 << 20
)

func (r *recentEntries) add(entries []*raft.Log) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range entries {
		r.entries = slices.DeleteFunc(r.entries, func(old *raft.Log) bool { return old.Index == entry.Index })
		r.entries = append(r.entries, new(*entry))
	}
	for len(r.entries) > recentCount || len(r.entries) > 1 && sizeOf(r.entries) > recentBytes {
		r.entries = slices.Delete(r.entries, 0, 1)
	}
}

func (r *recentEntries) get(index uint64, into *raft.Log) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range slices.Backward(r.entries) {
		if entry.Index == index {
			*into = *entry
			return true
		}
	}
	return false
}

func (r *recentEntries) drop(first, last uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = slices.DeleteFunc(r.entries, func(entry *raft.Log) bool { return first <= entry.Index && entry.Index <= last })
}
