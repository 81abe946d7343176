// Package readmodel keeps state that is folded from the log and read
// concurrently. Every instance of an app has its own copy, built at start.
package readmodel

import (
	"context"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/internal/projector"
)

type declaration = processor.Declaration

// Publishing is an in-memory read model. It folds a batch of events into a
// private draft and then publishes state and position together, so a state that
// a reader holds never changes. Readers must not change it either.
//
// A state that holds a map, slice or pointer needs a method Clone() S that
// copies whatever the fold changes in place. [Map] makes that cheap.
//
// A batch that fails publishes nothing and is retried; an operator may skip its
// event. A Publishing belongs to one app at a time.
type Publishing[S any] struct {
	declaration
	// BatchSize bounds the events folded between two publications while the model
	// catches up. The default is 50,000. Set it before the app is built.
	BatchSize int
	// Snapshots, if set before the app is built, spare it most of the replay.
	Snapshots Snapshots

	name    string
	binding processor.Binding[bound[S]]
}

// Snapshots cache a state in a file, so that a start folds only the events that
// came after. The state must encode as JSON without loss; Build checks its type.
// A snapshot is written when the app stops, and now and then while it runs.
//
// One that is damaged, or belongs to another version, type, query or history, is
// ignored. The files may be deleted at any time.
type Snapshots struct {
	// Dir is the folder, which is made if need be. Models may share it.
	Dir string
	// Version must change whenever the fold's handlers would give another state
	// for the same events.
	Version int
}

type bound[S any] struct {
	*projector.Projection[S]
	store dcb.Store
}

// NewPublishing makes a read model of a fold. Add it to an app in a feature.
func NewPublishing[S any](name string, fold *dcb.Fold[S]) *Publishing[S] {
	p := &Publishing[S]{name: name}
	p.declaration = processor.Declare(func(r *processor.Registry) {
		source := projector.Source[S]{Name: name, Apply: fold.Apply, BatchSize: p.BatchSize}
		source.Snapshots.Dir, source.Snapshots.Version = p.Snapshots.Dir, p.Snapshots.Version
		source.Query, source.QueryErr = fold.Query()
		p.binding.Bind(r, name, bound[S]{projector.New(r, source), r.Store})
	})
	return p
}

// State returns the newest published state without waiting, and the position up
// to which it has read the log. Before the first batch that is the zero S at 0.
func (p *Publishing[S]) State() (S, dcb.Position) {
	model, err := p.binding.Get(p.name)
	if err != nil {
		var zero S
		return zero, 0
	}
	return model.State()
}

// StateAt returns a state that has read the log up to position at least, such
// as that of a command's result. It returns the model's failure if that keeps
// it from getting there.
func (p *Publishing[S]) StateAt(ctx context.Context, position dcb.Position) (state S, err error) {
	model, err := p.binding.Get(p.name)
	if err == nil {
		state, _, err = model.At(ctx, position)
	}
	return state, err
}

// Latest returns a state that shows every write acknowledged before the call,
// by any instance. In a cluster it needs a quorum.
func (p *Publishing[S]) Latest(ctx context.Context) (state S, err error) {
	model, err := p.binding.Get(p.name)
	if err != nil {
		return state, err
	}
	head, err := model.store.Head(ctx)
	if err != nil {
		return state, err
	}
	return p.StateAt(ctx, head)
}
