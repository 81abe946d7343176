package managed

import (
	"context"
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// A listFold folds the log into a state, one page at a time.
//
// The state has forgotten closed items, yet an event may name one again. So
// before a page is applied, one query fetches what the log before that page says
// about the ids that it names. That depends on the log alone, which makes the
// state the same on every instance and in every replay.
type listFold[V any] struct {
	history[V]
	// effects are what the page's source events do, by position.
	effects map[dcb.Position]effect[V]
	// closed are the closed items that the page names or has closed.
	closed map[string]*entry[V]
}

// seek holds the fold back until the list is started, and then takes it to the start.
func (f *listFold[V]) seek(ctx context.Context, b *listState[V], from, target dcb.Position) (dcb.Position, error) {
	if b.started || target <= from {
		return from, nil
	}
	start, found, err := f.start(ctx, target)
	if err != nil || !found {
		return target, err
	}
	b.started, b.scope = true, start.Data.scope()
	if start.Data.Backfill {
		return 0, nil
	}
	return start.Position, nil
}

func (f *listFold[V]) prepare(ctx context.Context, b *listState[V], page []dcb.Record) (err error) {
	f.effects = make(map[dcb.Position]effect[V], len(page))
	var (
		named   []string
		sources []dcb.Record
		scopes  []dcb.Query
	)
	scope, retriesAll := b.scope, false
	for _, record := range page {
		if f.owns(record.Envelope) {
			scope, _ = extended(scope, record) // apply reports the error
			order := instructionIn(record)
			if ref, ok := refIn(f.name, record.Envelope); ok {
				named = append(named, ref)
			} else if order.Action == ops.Retry && order.Item != "" {
				named = append(named, refOf(order.Item))
			}
			retriesAll = retriesAll || order.Action == ops.RetryAll
			continue
		}
		sources, scopes = append(sources, record), append(scopes, scope)
	}
	for i, effect := range f.effectsOf(sources, scopes) {
		f.effects[sources[i].Position] = effect
		named = append(named, effect.resolved...)
		for _, item := range effect.collected {
			named = append(named, item.ref)
		}
	}
	if retriesAll {
		abandoned, err := f.everAbandoned(ctx, page[0].Position)
		if err != nil {
			return err
		}
		named = append(named, abandoned...)
	}
	return f.fetchClosed(ctx, b, named, page[0].Position)
}

func (f *listFold[V]) fetchClosed(ctx context.Context, b *listState[V], named []string, upTo dcb.Position) (err error) {
	slices.Sort(named)
	named = slices.DeleteFunc(slices.Compact(named), func(ref string) bool { return b.get(ref) != nil })
	f.closed, err = f.lastClosings(ctx, named, upTo)
	if err != nil {
		return err
	}
	var revivable []*entry[V]
	for _, e := range f.closed {
		if e.status == Abandoned {
			revivable = append(revivable, e)
		}
	}
	return f.restoreValues(ctx, revivable...)
}

func (f *listFold[V]) apply(b *listState[V], record dcb.Record) (err error) {
	switch {
	case !f.owns(record.Envelope):
		effect := f.effects[record.Position]
		delete(f.effects, record.Position)
		for _, item := range effect.collected {
			f.collect(b, item, record.Envelope)
		}
		for _, ref := range effect.resolved {
			f.resolveItem(b, ref, record.Envelope)
		}
		return effect.err
	case record.Type == ops.Instruction{}.EventType():
		f.obey(b, instructionIn(record), record.Position)
	case record.Type == listExtended{}.EventType():
		b.scope, err = extended(b.scope, record)
		return err
	case record.Type != listStarted{}.EventType():
		o, err := decodeOutcome(record)
		if err != nil {
			return err
		}
		f.advance(b, o, record.Position)
	}
	return nil
}

// known returns an item from the state or from before, or nil for a new id.
func (f *listFold[V]) known(b *listState[V], ref string) *entry[V] {
	if e := b.get(ref); e != nil {
		return e
	}
	closed := f.closed[ref]
	begun, isBegun := b.uncollected.Get(ref)
	switch {
	case !isBegun:
		return closed
	case closed == nil:
		return begun
	}
	retried := *closed
	retried.edit().Revision = begun.Revision
	return &retried
}

func (f *listFold[V]) collect(b *listState[V], item collected[V], event dcb.Envelope) {
	defer f.recount(b, item.ref)()
	e := entry[V]{status: Pending, progress: noProgress}
	if known := f.known(b, item.ref); known != nil {
		if known.wasCollected() {
			return
		}
		e = *known
		if e.status == Completed {
			e.edit().CompletedAt = event.Time.UTC()
		}
	}
	e.collected, e.unmapped, e.origin, e.maxAttempts = item, false, originOf(event), f.maxAttempts
	b.put(e, event.Position)
}

func (f *listFold[V]) resolveItem(b *listState[V], ref string, event dcb.Envelope) {
	defer f.recount(b, ref)()
	e := entry[V]{collected: collected[V]{ref: ref}, progress: noProgress}
	if known := f.known(b, ref); known != nil {
		if known.status == Completed {
			return
		}
		e = *known
	}
	p := e.edit()
	e.status, p.CompletedAt, p.DueAt = Completed, event.Time.UTC(), time.Time{}
	b.put(e, event.Position)
}

// advance applies an outcome. It was decided on an earlier state, so a resolve or
// a collect may have come between; neither is lost.
func (f *listFold[V]) advance(b *listState[V], o outcome, position dcb.Position) {
	defer f.recount(b, o.Ref)()
	old := b.get(o.Ref)
	if old == nil {
		f.remember(b, entryOf[V](o, position))
		return
	}
	e := *old
	e.progress, e.status = new(o.progress), o.status()
	// The answer of a running call wins over a cancel.
	if o.Answer != nil {
		b.cancelling.Delete(o.Ref)
	}
	switch {
	case old.status == Completed && o.kind != itemCompleted && old.wasCollected():
		e.status, e.CompletedAt, e.DueAt = Completed, old.CompletedAt, time.Time{}
		b.put(e, position)
	case e.status == Completed || e.status == Abandoned:
		b.remove(old)
		e.maxAttempts, e.position = o.MaxAttempts, position
		f.closed[o.Ref] = &e
	default:
		b.put(e, position)
	}
}

// remember keeps what another build did with an item that this one has not
// collected, or a later event that names it would begin it again.
func (f *listFold[V]) remember(b *listState[V], e *entry[V]) {
	if e.status == Completed || e.status == Abandoned {
		b.uncollected.Delete(e.ref)
		f.closed[e.ref] = e
		return
	}
	b.uncollected.Set(e.ref, e)
}

// isAbandoned reports whether an item waits for a retry.
func (f *listFold[V]) isAbandoned(b *listState[V], ref string) bool {
	closed := f.closed[ref]
	if closed == nil || closed.shownStatus() != Abandoned || b.get(ref) != nil {
		return false
	}
	_, retried := b.uncollected.Get(ref)
	return !retried
}

// recount returns what to call after a change to an item, to keep the count of
// the abandoned ones.
func (f *listFold[V]) recount(b *listState[V], ref string) (after func()) {
	was := f.isAbandoned(b, ref)
	return func() {
		if is := f.isAbandoned(b, ref); is && !was {
			b.abandoned++
		} else if was && !is {
			b.abandoned--
		}
	}
}
