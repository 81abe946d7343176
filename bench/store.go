package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/oklog/ulid/v2"
	"golang.org/x/sync/errgroup"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/idempotency"
)

const storeFile = "duly.db"

// A store is a Duly file with what the benchmarks ask of one.
type store struct {
	*sqlite.Backend
	dir string
}

func withStore(ctx context.Context, dir string, use func(*store) error) error {
	backend, err := sqlite.Open(ctx, filepath.Join(dir, storeFile))
	if err != nil {
		return err
	}
	return cmp.Or(use(&store{backend, dir}), backend.Close())
}

func (l *lab) withEmptyStore(ctx context.Context, use func(*store) error) error {
	dir, err := l.folder()
	if err != nil {
		return err
	}
	return withStore(ctx, dir, use)
}

func (l *lab) withCopy(ctx context.Context, f fixture, use func(*store) error) error {
	dir, err := l.private(f)
	if err != nil {
		return err
	}
	return withStore(ctx, dir, use)
}

// withApp builds an app and leaves it to use to start it, which may be timed.
func (s *store) withApp(ctx context.Context, components []duly.Component, use func(*duly.App) error) error {
	app, err := duly.Build(s.Backend, duly.Config{Name: "bench", Features: []duly.Feature{func(b *duly.Builder) { b.Add(components...) }}})
	if err != nil {
		return err
	}
	return cmp.Or(use(app), app.Stop(ctx))
}

func (s *store) withRunningApp(ctx context.Context, components []duly.Component, use func(*duly.App) error) error {
	return s.withApp(ctx, components, func(app *duly.App) error {
		if err := app.Start(ctx); err != nil {
			return err
		}
		return use(app)
	})
}

func newID() string { return ulid.Make().String() }

// asCommanded returns the append that a keyed command makes of an event.
func asCommanded(payload dcb.Payload) (dcb.AppendRequest, error) {
	flow := newID()
	record, err := dcb.Encode(payload)
	record.Tags = append(record.Tags, dcb.Actor.Tag("teller-7"), dcb.Channel.Tag("http"), dcb.CommandName.Tag("RecordFact"),
		dcb.Instance.Tag("bench-4711-k3x9"), dcb.CausedBy.Tag(dcb.EventID(newID())), dcb.Correlation.Tag(flow))
	return dcb.AppendRequest{Events: []dcb.Record{record}, Key: idempotency.NewKey("request", flow).String()}, err
}

// fill stores the events numbered from up to end, each under a key of its own. One
// call of the largest size is encoded while the one before is written.
func (s *store) fill(ctx context.Context, from, end int, event func(int) dcb.Payload) error {
	var writer errgroup.Group
	for ; from < end; from += dcb.MaxAppendEvents {
		requests := make([]dcb.AppendRequest, min(end-from, dcb.MaxAppendEvents))
		var err error
		for i := 0; i < len(requests) && err == nil; i++ {
			requests[i], err = asCommanded(event(from + i))
		}
		if err := cmp.Or(writer.Wait(), err); err != nil {
			return err
		}
		writer.Go(func() error {
			_, err := s.Append(ctx, requests...)
			return err
		})
	}
	return writer.Wait()
}

// length returns the function that counts all events.
func length(ctx context.Context, s dcb.Store) func() (int, error) {
	return func() (int, error) {
		head, err := s.Head(ctx)
		return int(head), err
	}
}

// await returns once the given position is durable.
func (s *store) await(ctx context.Context, target int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := s.Wait(ctx, dcb.Position(target-1)); err != nil {
		return fmt.Errorf("wait for event %d: %w", target, err)
	}
	return nil
}

// verifyTail checks that what follows a position is so many keyed events of one
// type, each about another entity.
func (s *store) verifyTail(ctx context.Context, after int, eventType string, want int) error {
	entities := map[dcb.Tag]bool{}
	for record, err := range dcb.ReadAll(ctx, s, dcb.ReadRequest{Query: dcb.All(), After: dcb.Position(after)}) {
		if err != nil {
			return err
		}
		if record.Type != eventType || record.Key == "" || entities[record.Tags[0]] {
			return fmt.Errorf("event %d is not a keyed %s about a new entity: %+v", record.Position, eventType, record.Envelope)
		}
		entities[record.Tags[0]] = true
	}
	return same(eventType+" events", len(entities), want)
}

// bytes returns the size of the file with the given suffix, 0 if there is none.
func (s *store) bytes(suffix string) float64 {
	info, err := os.Stat(filepath.Join(s.dir, storeFile+suffix))
	if err != nil {
		return 0
	}
	return float64(info.Size())
}
