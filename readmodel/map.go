package readmodel

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/tidwall/btree"

	"github.com/duly-go/duly/internal/fastjson"
)

// A Map is a sorted map that clones in O(1), by sharing what neither copy has
// changed. Other operations cost O(log n). The zero Map is empty and ready.
//
// Any number of goroutines may read or clone a Map that nobody changes. Values
// are copied by assignment: replace one that holds a map or slice, rather than
// changing it in place.
type Map[K cmp.Ordered, V any] struct {
	shared *tree[K, V]
}

type tree[K cmp.Ordered, V any] struct {
	// cloning is needed because the B-tree's Copy writes to its source.
	cloning sync.Mutex
	entries *btree.Map[K, V]
}

// Clone returns a copy that later changes to either side do not reach.
func (m Map[K, V]) Clone() Map[K, V] {
	if m.shared == nil {
		return m
	}
	m.shared.cloning.Lock()
	defer m.shared.cloning.Unlock()
	return Map[K, V]{&tree[K, V]{entries: m.shared.entries.Copy()}}
}

// Len returns the number of entries.
func (m Map[K, V]) Len() int {
	if m.shared == nil {
		return 0
	}
	return m.shared.entries.Len()
}

// Get returns the value of key, and whether there is one.
func (m Map[K, V]) Get(key K) (value V, ok bool) {
	if m.shared == nil {
		return value, false
	}
	return m.shared.entries.Get(key)
}

// All yields the entries in the order of their keys.
func (m Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		if m.shared != nil {
			m.shared.entries.Scan(yield)
		}
	}
}

// From yields the entries from key on, in the order of their keys.
func (m Map[K, V]) From(key K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		if m.shared != nil {
			m.shared.entries.Ascend(key, yield)
		}
	}
}

// Set gives key a value.
func (m *Map[K, V]) Set(key K, value V) {
	if m.shared == nil {
		m.shared = &tree[K, V]{entries: new(btree.Map[K, V])}
	}
	m.shared.entries.Set(key, value)
}

// Update changes the value of key, starting from the zero V if there is none.
func (m *Map[K, V]) Update(key K, change func(*V)) {
	value, _ := m.Get(key)
	change(&value)
	m.Set(key, value)
}

// Delete removes key, if it is there.
func (m *Map[K, V]) Delete(key K) {
	if m.shared != nil {
		m.shared.entries.Delete(key)
	}
}

// MarshalJSON encodes the Map as an object, like a Go map.
func (m Map[K, V]) MarshalJSON() ([]byte, error) {
	// Pointers let JSON call a value's methods with a pointer receiver.
	entries := make(map[K]*V, m.Len())
	for key, value := range m.All() {
		entries[key] = &value
	}
	return json.Marshal(entries)
}

// UnmarshalJSON replaces the entries with those of an object.
func (m *Map[K, V]) UnmarshalJSON(data []byte) error {
	var entries map[K]V
	if err := fastjson.Unmarshal(data, &entries); err != nil {
		return err
	}
	loaded := new(btree.Map[K, V])
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		loaded.Load(key, entries[key])
	}
	m.shared = &tree[K, V]{entries: loaded}
	return nil
}
