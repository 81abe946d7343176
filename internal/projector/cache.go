package projector

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/fastjson"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/internal/snapshot"
)

// While the app runs, a snapshot waits for both: enough events to be worth
// sparing, and enough time that writing them stays a small share of the work.
const (
	snapshotEvents   = 10_000
	snapshotInterval = time.Minute
)

// Snapshots says where and how a projection's state is cached.
type Snapshots[S any] struct {
	// Dir is empty for no snapshots.
	Dir     string
	Version int
	// Apart, Encode and Decode are for a state with a part that its JSON lacks.
	Apart reflect.Type
	// Stored, if set, is the type that Encode writes in the place of the whole state.
	Stored reflect.Type
	Encode func(*S) ([]byte, error)
	Decode func([]byte, *S) error
}

type cache[S any] struct {
	Snapshots[S]
	runtime           *processor.Runtime
	name, path, shape string

	// looked is guarded by the projection's folding, and savedAt belongs to its worker.
	looked  bool
	savedAt time.Time
	unsaved atomic.Int64
}

func newCache[S any](r *processor.Registry, source Source[S]) *cache[S] {
	c := &cache[S]{Snapshots: source.Snapshots, runtime: r.Runtime, name: source.Name}
	if c.Dir == "" {
		if c.Version != 0 {
			r.Mistake("the snapshots of %q have no folder: set Snapshots.Dir", c.name)
		}
		return nil
	}
	var err error
	c.shape, err = snapshot.Shape(source.Query, cmp.Or(c.Stored, reflect.TypeFor[S]()), c.Apart)
	if err != nil {
		r.Mistake("%q cannot have snapshots: %w", c.name, err)
	}
	if c.Encode == nil {
		c.Encode = func(state *S) ([]byte, error) { return json.Marshal(state) }
		c.Decode = fastjson.Unmarshal[S]
	}
	c.path = snapshot.Path(c.Dir, c.name)
	return c
}

// restore publishes the snapshot, the first time it is called, if that is sound.
func (p *Projection[S]) restore(ctx context.Context) error {
	c := p.cache
	if c == nil || c.looked {
		return nil
	}
	head, err := c.runtime.Store.Wait(ctx, -1)
	if err != nil {
		return err
	}
	instructions, err := p.Worker.Instructions(ctx, head)
	if err != nil {
		return err
	}
	restored := &publication[S]{}
	err = processor.Guard(func() error { return c.load(ctx, restored, instructions) })
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil:
		p.current.Store(restored)
	case !errors.Is(err, fs.ErrNotExist):
		c.runtime.Logger.Info("duly: folding the log instead of using a snapshot", "processor", c.name, "file", c.path, "reason", err)
	}
	c.looked, p.rebuilt = true, instructions.Rebuild
	return nil
}

func (c *cache[S]) load(ctx context.Context, into *publication[S], instructions *processor.Instructions) error {
	header, state, err := snapshot.Read(c.path)
	switch {
	case err != nil:
		return err
	case header.Version != c.Version:
		return fmt.Errorf("it is of version %d, not %d", header.Version, c.Version)
	case header.Shape != c.shape:
		return errors.New("the state's type or the fold's events have changed")
	case header.Corrected != instructions.Corrected:
		return errors.New("an operator has asked for a skip or a rebuild since")
	}
	if event, err := c.eventAt(ctx, header.Position); err != nil || event != header.Event {
		return errors.Join(err, fmt.Errorf("it is of another history: event %s is not at position %d", header.Event, header.Position))
	}
	into.position, into.corrected = header.Position, header.Corrected
	return c.Decode(state, &into.state)
}

func (c *cache[S]) eventAt(ctx context.Context, position dcb.Position) (dcb.EventID, error) {
	page, err := c.runtime.Store.Read(ctx, dcb.ReadRequest{Query: dcb.All(), After: position - 1, UpTo: position})
	if err != nil || len(page.Records) == 0 {
		return "", err
	}
	return page.Records[0].ID, nil
}

// dueIn is how long until a snapshot is due, if no more events come.
func (c *cache[S]) dueIn() time.Duration {
	if c == nil || c.unsaved.Load() < snapshotEvents {
		return processor.Forever
	}
	return max(0, time.Until(c.savedAt.Add(snapshotInterval)))
}

// save writes the published state. It needs no lock, as that never changes.
func (p *Projection[S]) save(ctx context.Context) {
	c := p.cache
	events := c.unsaved.Swap(0)
	if events == 0 {
		return
	}
	current := p.current.Load()
	err := processor.Guard(func() error {
		event, err := c.eventAt(ctx, current.position)
		if err != nil {
			return err
		}
		state, err := c.Encode(&current.state)
		if err != nil {
			return err
		}
		if fastjson.Mangled(state) {
			return errors.New("the state holds a string that is not UTF-8, which JSON would change: " +
				"cut text at characters, and keep bytes in a []byte")
		}
		header := snapshot.Header{
			Version:   c.Version,
			Shape:     c.shape,
			Position:  current.position,
			Event:     event,
			Corrected: current.corrected,
		}
		return snapshot.Write(c.path, header, state)
	})
	c.savedAt = time.Now()
	if err != nil {
		c.unsaved.Add(events)
		c.runtime.Logger.Warn("duly: cannot write a snapshot", "processor", c.name, "file", c.path, "error", err)
	}
}
