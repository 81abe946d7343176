package automation

import (
	"encoding/json"
	"reflect"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/fastjson"
	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/internal/projector"
	"github.com/duly-go/duly/readmodel"
)

// A storedList is a list's state in a snapshot. A Queue has no JSON of its own,
// which would hide the other fields of a struct that embeds it.
type storedList[S any, K ID, V any] struct {
	State   *S                  `json:"state"`
	Added   uint64              `json:"added"`
	Entries []storedEntry[K, V] `json:"entries"`
}

type storedEntry[K ID, V any] struct {
	ID       K            `json:"id"`
	Value    V            `json:"value"`
	Origin   string       `json:"origin"`
	IDLength uint8        `json:"idLength"`
	Sequence uint64       `json:"sequence"`
	Position dcb.Position `json:"position"`
	AddedAt  int64        `json:"addedAt"`
	Slot     []byte       `json:"slot,omitempty"`
	Original *V           `json:"original,omitempty"`
}

func queueSnapshots[S holdsQueue[K, V], K ID, V any](config readmodel.Snapshots) projector.Snapshots[S] {
	return projector.Snapshots[S]{
		Dir: config.Dir, Version: config.Version, Apart: reflect.TypeFor[Queue[K, V]](),
		Encode: func(state *S) ([]byte, error) {
			q := queueIn[K, V](state)
			stored := storedList[S, K, V]{State: state, Added: q.added, Entries: make([]storedEntry[K, V], 0, q.Len())}
			for _, e := range q.entries.All() {
				stored.Entries = append(stored.Entries, storedEntry[K, V]{
					ID: e.id, Value: e.value, Original: e.original, Origin: e.origin, IDLength: e.idLength,
					Sequence: e.place.Sequence, Slot: []byte(e.place.Slot), Position: e.position, AddedAt: e.addedAt,
				})
			}
			return json.Marshal(stored)
		},
		Decode: func(data []byte, state *S) error {
			stored := storedList[S, K, V]{State: state}
			if err := fastjson.Unmarshal(data, &stored); err != nil {
				return err
			}
			q := queueIn[K, V](state)
			q.added = stored.Added
			for _, s := range stored.Entries {
				q.put(entry[K, V]{
					id: s.ID, value: s.Value, original: s.Original, origin: s.Origin, idLength: s.IDLength,
					place: itemloop.Place{Sequence: s.Sequence, Slot: string(s.Slot)}, position: s.Position, addedAt: s.AddedAt,
				})
			}
			return nil
		},
	}
}
