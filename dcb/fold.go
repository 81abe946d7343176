package dcb

import (
	"context"
	"errors"
	"slices"
)

// A Handler applies one type of event to a state. Make one with [On].
type Handler[S any] struct {
	shape shape
	apply func(*S, Record) error
	err   error
}

// On returns the handler of events of type E. The function must depend on
// nothing but the state and the event, since every replay runs it again.
func On[S any, E Payload](apply func(state *S, event Event[E])) Handler[S] {
	s, err := readableShape[E]()
	return Handler[S]{shape: s, err: err, apply: func(state *S, record Record) error {
		event, err := decode[E](s, &record)
		if err == nil {
			apply(state, event)
		}
		return err
	}}
}

// A Fold turns events into a state, starting from the zero S. Its query follows
// from its handlers. It holds no state itself, so one may be shared freely.
type Fold[S any] struct {
	byType map[string][]Handler[S]
	query  Query
	err    error
}

// NewFold makes a fold. Handlers of the same type all run, in the order given.
func NewFold[S any](handlers ...Handler[S]) *Fold[S] {
	f := &Fold[S]{byType: make(map[string][]Handler[S], len(handlers))}
	if len(handlers) == 0 {
		f.err = invalid("there are no handlers: add one for each type of event with On")
	}
	for _, handler := range handlers {
		if handler.apply == nil {
			handler.err = invalid("a handler is empty: make it with On")
		}
		f.err = errors.Join(f.err, handler.err)
		f.byType[handler.shape.name] = append(f.byType[handler.shape.name], handler)
		f.include(handler.shape)
	}
	return f
}

func (f *Fold[S]) include(s shape) {
	i := slices.IndexFunc(f.query, func(item QueryItem) bool { return item.Stream == s.stream })
	switch {
	case i < 0:
		f.query = append(f.query, s.item(nil))
	case !slices.Contains(f.query[i].Types, s.name):
		f.query[i].Types = append(f.query[i].Types, s.name)
	}
}

// Query returns the query for the fold's events that have all the given tags,
// or what is wrong with its handlers.
func (f *Fold[S]) Query(tags ...Tag) (Query, error) {
	if f == nil {
		return nil, invalid("the fold is nil: make it with dcb.NewFold")
	}
	if f.err != nil {
		return nil, f.err
	}
	query := make(Query, len(f.query))
	for i, item := range f.query {
		query[i] = QueryItem{Stream: item.Stream, Types: slices.Clone(item.Types), Tags: slices.Clone(tags)}
	}
	return query, nil
}

// Apply folds one record into state. It ignores a type that it has no handler
// for, and returns a [DecodeError] for a record that it cannot read.
func (f *Fold[S]) Apply(state *S, record Record) error {
	if f.err != nil {
		return f.err
	}
	handlers := f.byType[record.Type]
	for i := range handlers {
		if handlers[i].shape.stream != record.Stream {
			continue
		}
		if err := handlers[i].apply(state, record); err != nil {
			return err
		}
	}
	return nil
}

// Load folds the events that have all the given tags, and adds them to the
// decision's boundary: if another such event is stored before the decision is,
// the command decides again.
func (f *Fold[S]) Load(ctx context.Context, d *Decision, tags ...Tag) (S, error) {
	var zero S
	return f.Resume(ctx, d, zero, 0, tags...)
}

// Resume is [Fold.Load] from a savepoint: it carries on from state with the
// events after the given position. Find the savepoint with [Last].
func (f *Fold[S]) Resume(ctx context.Context, d *Decision, state S, after Position, tags ...Tag) (S, error) {
	query, err := f.Query(tags...)
	if err == nil {
		err = d.load(ctx, ReadRequest{Query: query, After: after}, func(record Record) error {
			return f.Apply(&state, record)
		})
	}
	if err != nil {
		var zero S
		return zero, d.fail(err)
	}
	return state, nil
}

// Last loads only the newest event of type E that has all the given tags, at
// the same cost however many there are. It extends the boundary like a load.
func Last[E Payload](ctx context.Context, d *Decision, tags ...Tag) (event Event[E], found bool, err error) {
	s, err := readableShape[E]()
	if err == nil {
		newest := ReadRequest{Query: Query{s.item(slices.Clone(tags))}, Backward: true, Limit: 1}
		err = d.load(ctx, newest, func(record Record) (err error) {
			event, err = decode[E](s, &record)
			found = err == nil
			return err
		})
	}
	return event, found, d.fail(err)
}
