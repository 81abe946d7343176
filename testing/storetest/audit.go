package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/duly-go/duly/dcb"
)

// An account is what one writer saw of one decision.
type account struct {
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
	accounts := make([][]account, writers)
	p.must("a writer", errors.Join(together(writers, func(writer int) error {
		g := newGenerator(uint64(writer))
		for range decisionsEach {
			a, err := decide(p.ctx, p.handle(writer), g)
			if err != nil {
				return err
			}
			accounts[writer] = append(accounts[writer], a)
		}
		return nil
	})...))

	p.wantNoGap()
	final := model{log: p.read(dcb.ReadRequest{Query: dcb.All()})}
	var acknowledged []dcb.Record
	ends := map[dcb.Position]bool{p.start: true}
	for _, a := range slices.Concat(accounts...) {
		if a.result != nil {
			acknowledged = append(acknowledged, a.result.Events...)
			ends[a.result.Position] = true
		}
	}
	slices.SortFunc(acknowledged, func(a, b dcb.Record) int { return int(a.Position - b.Position) })
	p.wantMatches(dcb.All(), acknowledged...)
	for writer := range accounts {
		for i, a := range accounts[writer] {
			p.must(fmt.Sprintf("decision %d of writer %d, on %+v", i, writer, *a.request.Condition), a.audit(&final, ends))
		}
	}
}

// decide does what a command does: pin the head, read a boundary, append unless it changed.
func decide(ctx context.Context, store dcb.Store, g generator) (a account, err error) {
	a.request = dcb.AppendRequest{Events: g.events(1 + g.IntN(3)), Condition: &dcb.Condition{Query: g.query()}}
	condition := a.request.Condition
	if condition.After, err = store.Head(ctx); err != nil {
		return a, err
	}
	if condition.After > 0 {
		if a.seen, err = collect(ctx, store, dcb.ReadRequest{Query: condition.Query, UpTo: condition.After}); err != nil {
			return a, err
		}
	}
	if a.beyond, err = collect(ctx, store, dcb.ReadRequest{Query: condition.Query, After: condition.After}); err != nil {
		return a, err
	}
	results, err := store.Append(ctx, a.request)
	switch {
	case err == nil && len(results) == 1:
		a.result = &results[0]
	case !errors.Is(err, dcb.ErrConflict):
		return a, errors.Join(fmt.Errorf("an append gave %d results and no conflict", len(results)), err)
	}
	a.later, err = store.Head(ctx)
	return a, err
}

// audit checks the account against the final log, whose appends end at the given positions.
func (a account) audit(final *model, ends map[dcb.Position]bool) error {
	query, pinned := a.request.Condition.Query, a.request.Condition.After
	if !ends[pinned] || !ends[a.later] {
		return fmt.Errorf("head %d or %d lies inside an append", pinned, a.later)
	}
	if err := sameRecords(a.seen, final.between(query, 0, pinned)); err != nil {
		return fmt.Errorf("its read up to the head: %w", err)
	}
	since := final.between(query, pinned, a.later)
	if err := sameRecords(a.beyond, since[:min(len(a.beyond), len(since))]); err != nil {
		return fmt.Errorf("its read past the head: %w", err)
	}
	if a.result == nil {
		if len(since) == 0 {
			return errors.New("it conflicted with nothing")
		}
		return nil
	}
	if err := checkStored(a.request, *a.result, pinned); err != nil {
		return err
	}
	first := a.result.Events[0].Position
	switch {
	case len(since) > 0 && since[0].Position < first:
		return fmt.Errorf("it was stored at %d despite %s", first, describe(since[0]))
	case a.later < a.result.Position:
		return fmt.Errorf("the head was %d after position %d was acknowledged", a.later, a.result.Position)
	case len(final.between(dcb.All(), first-1, a.result.Position)) != len(a.result.Events):
		return errors.New("another append stands between its events")
	}
	return nil
}
