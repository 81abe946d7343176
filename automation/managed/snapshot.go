package managed

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/fastjson"
	"github.com/duly-go/duly/internal/projector"
	"github.com/duly-go/duly/readmodel"
)

// A storedState is a state in a snapshot.
type storedState[V any] struct {
	// Context is what the values were mapped with.
	Context     Context           `json:"context"`
	Started     bool              `json:"started"`
	Scope       dcb.Query         `json:"scope"`
	Added       uint64            `json:"added"`
	Abandoned   int               `json:"abandoned"`
	Entries     []storedEntry[V]  `json:"entries"`
	Uncollected []storedEntry[V]  `json:"uncollected"`
	Cancelling  map[string]string `json:"cancelling"`
}

type storedEntry[V any] struct {
	ID          string       `json:"id"`
	Ref         string       `json:"ref"`
	Value       V            `json:"value"`
	Origin      origin       `json:"origin"`
	Progress    *progress    `json:"progress,omitempty"`
	Status      Status       `json:"status"`
	MaxAttempts int          `json:"maxAttempts"`
	Unmapped    bool         `json:"unmapped,omitempty"`
	Sequence    uint64       `json:"sequence"`
	Position    dcb.Position `json:"position"`
}

func (h *history[V]) snapshots(config readmodel.Snapshots) projector.Snapshots[listState[V]] {
	return projector.Snapshots[listState[V]]{
		Dir: config.Dir, Version: config.Version, Stored: reflect.TypeFor[storedState[V]](), Encode: h.encode, Decode: h.decode,
	}
}

func (h *history[V]) encode(b *listState[V]) ([]byte, error) {
	stored := storedState[V]{
		Context: h.context, Started: b.started, Scope: b.scope, Added: b.added, Abandoned: b.abandoned,
		Cancelling: maps.Collect(b.cancelling.All()),
	}
	for _, e := range b.ordered.All() {
		stored.Entries = append(stored.Entries, e.stored())
	}
	for _, e := range b.uncollected.All() {
		stored.Uncollected = append(stored.Uncollected, e.stored())
	}
	return json.Marshal(stored)
}

func (h *history[V]) decode(data []byte, b *listState[V]) error {
	var stored storedState[V]
	if err := fastjson.Unmarshal(data, &stored); err != nil {
		return err
	}
	if stored.Context != h.context {
		return errors.New("it is of another app or environment")
	}
	b.started, b.scope, b.added, b.abandoned = stored.Started, stored.Scope, stored.Added, stored.Abandoned
	for i := range stored.Entries {
		e := stored.Entries[i].entry()
		if e.status != Completed {
			e.maxAttempts = h.maxAttempts
		}
		b.link(e)
	}
	for i := range stored.Uncollected {
		e := stored.Uncollected[i].entry()
		b.uncollected.Set(e.ref, e)
	}
	for ref, reason := range stored.Cancelling {
		b.cancelling.Set(ref, reason)
	}
	return nil
}

func (e *entry[V]) stored() storedEntry[V] {
	s := storedEntry[V]{e.id, e.ref, e.value, e.origin, e.progress, e.status, e.maxAttempts, e.unmapped, e.place.Sequence, e.position}
	if s.Progress == noProgress {
		s.Progress = nil
	}
	return s
}

func (s *storedEntry[V]) entry() *entry[V] {
	e := &entry[V]{
		collected: collected[V]{id: s.ID, ref: s.Ref, value: s.Value}, origin: s.Origin, progress: s.Progress,
		status: s.Status, maxAttempts: s.MaxAttempts, unmapped: s.Unmapped, position: s.Position,
	}
	e.place.Sequence = s.Sequence
	if e.progress == nil {
		e.progress = noProgress
	}
	return e
}
