package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/duly-go/duly/dcb"
)

// An observation is what one writer saw of one decision.
type observation struct {
	request dcb.AppendRequest
	// seen is the boundary as it was read; beyond, a read that no head bounded.
	seen, beyond []dcb.Record
	// result is nil after a conflict.
	result *dcb.Result
	// later is the head once the append had returned.
	later dcb.Position
}

func logAgreesWithEveryWriter(p *probe) {
	const writers, decisionsEach = 8, 20
	observations := make([][]observation, writers)
	p.must("a writer", errors.Join(together(writers, func(writer int) error {
		g := newGenerator(uint64(writer))
		for range decisionsEach {
			o, err := decide(p.ctx, p.handle(writer), g)
			if err != nil {
				return err
			}
			observations[writer] = append(observations[writer], o)
		}
		return nil
	})...))

	p.wantNoGap()
	final := model{log: p.read(dcb.ReadRequest{Query: dcb.All()})}
	var acknowledged []dcb.Record
	ends := map[dcb.Position]bool{p.start: true}
	for _, o := range slices.Concat(observations...) {
		if o.result != nil {
			acknowledged = append(acknowledged, o.result.Events...)
			ends[o.result.Position] = true
		}
	}
	slices.SortFunc(acknowledged, func(a, b dcb.Record) int { return int(a.Position - b.Position) })
	p.wantMatches(dcb.All(), acknowledged...)
	for writer := range observations {
		for i, o := range observations[writer] {
			p.must(fmt.Sprintf("decision %d of writer %d, on %+v", i, writer, *o.request.Condition), o.audit(&final, ends))
		}
	}
}

// decide does what a command does: pin the head, read a boundary, append unless it changed.
func decide(ctx context.Context, store dcb.Store, g generator) (o observation, err error) {
	o.request = dcb.AppendRequest{Events: g.events(1 + g.IntN(3)), Condition: &dcb.Condition{Query: g.query()}}
	condition := o.request.Condition
	if condition.After, err = store.Head(ctx); err != nil {
		return o, err
	}
	if condition.After > 0 {
		if o.seen, err = collect(ctx, store, dcb.ReadRequest{Query: condition.Query, UpTo: condition.After}); err != nil {
			return o, err
		}
	}
	if o.beyond, err = collect(ctx, store, dcb.ReadRequest{Query: condition.Query, After: condition.After}); err != nil {
		return o, err
	}
	results, err := store.Append(ctx, o.request)
	switch {
	case err == nil && len(results) == 1:
		o.result = &results[0]
	case !errors.Is(err, dcb.ErrConflict):
		return o, errors.Join(fmt.Errorf("an append gave %d results and no conflict", len(results)), err)
	}
	o.later, err = store.Head(ctx)
	return o, err
}

// audit checks the observation against the final log, whose appends end at the given positions.
func (o observation) audit(final *model, ends map[dcb.Position]bool) error {
	query, pinned := o.request.Condition.Query, o.request.Condition.After
	if !ends[pinned] || !ends[o.later] {
		return fmt.Errorf("head %d or %d lies inside an append", pinned, o.later)
	}
	if err := sameRecords(o.seen, final.between(query, 0, pinned)); err != nil {
		return fmt.Errorf("its read up to the head: %w", err)
	}
	since := final.between(query, pinned, o.later)
	if err := sameRecords(o.beyond, since[:min(len(o.beyond), len(since))]); err != nil {
		return fmt.Errorf("its read past the head: %w", err)
	}
	if o.result == nil {
		if len(since) == 0 {
			return errors.New("it conflicted with nothing")
		}
		return nil
	}
	if err := checkStored(o.request, *o.result, pinned); err != nil {
		return err
	}
	first := o.result.Events[0].Position
	switch {
	case len(since) > 0 && since[0].Position < first:
		return fmt.Errorf("it was stored at %d despite %s", first, describe(since[0]))
	case o.later < o.result.Position:
		return fmt.Errorf("the head was %d after position %d was acknowledged", o.later, o.result.Position)
	case len(final.between(dcb.All(), first-1, o.result.Position)) != len(o.result.Events):
		return errors.New("another append stands between its events")
	}
	return nil
}
