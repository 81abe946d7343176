package storetest

import (
	"context"
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
)

func orderCases() []testCase {
	return []testCase{
		{"RefusalsLeaveNoGap", refusalsLeaveNoGap},
		{"PositionsBecomeVisibleInOrder", positionsBecomeVisibleInOrder},
		{"HandlesShareTheLog", handlesShareTheLog},
		{"HandlesShareLeases", handlesShareLeases},
	}
}

// checkConsecutive says where the records fail to count on from after.
func checkConsecutive(records []dcb.Record, after dcb.Position) error {
	for i, record := range records {
		if want := after + 1 + dcb.Position(i); record.Position != want {
			return fmt.Errorf("position %d is visible where %d should be, which was skipped or commits later", record.Position, want)
		}
	}
	return nil
}

func (p *probe) wantNoGap() {
	p.Helper()
	p.must("the log", checkConsecutive(p.read(dcb.ReadRequest{Query: dcb.All(), After: p.start}), p.start))
}

// A database's sequence would spend positions on each of these.
func refusalsLeaveNoGap(p *probe) {
	keyed := dcb.AppendRequest{Events: repeat(2, event("E", p.tag("a"))), Key: p.name("key")}
	p.accept(keyed)
	p.chain(keyed)
	p.refuse("a conflict", dcb.ErrConflict, dcb.AppendRequest{Events: keyed.Events, Condition: unless(tagged(p.tag("a")), 0)})
	p.refuse("a wrong move", dcb.ErrBookmarkMoved, dcb.AppendRequest{Events: keyed.Events, Bookmark: move(p.name("bookmark"), 0, 0)})
	p.add(event("E"))
	p.wantNoGap()
}

// Each writer reads on right after its own commit, when a lower position is most
// likely to be still under way. Appends differ in size so that they overtake each
// other, and have no condition, for which a store might take a lock.
func positionsBecomeVisibleInOrder(p *probe) {
	const appendsEach = 12
	p.must("a writer", errors.Join(together(racers, func(writer int) error {
		store, seen := p.handle(writer), p.start
		for i := range appendsEach {
			request := dcb.AppendRequest{Events: repeat(1+(writer+i)%4*5, event("E"))}
			_, err := store.Append(p.ctx, request)
			if err == nil {
				seen, err = readOn(p.ctx, store, seen)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})...))
	p.wantNoGap()
}

// readOn reads what follows seen, as a processor does, and returns where that ends.
func readOn(ctx context.Context, store dcb.Store, seen dcb.Position) (dcb.Position, error) {
	head, err := store.Head(ctx)
	if err != nil {
		return seen, err
	}
	records, err := collect(ctx, store, dcb.ReadRequest{Query: dcb.All(), After: seen})
	if err == nil {
		err = checkConsecutive(records, seen)
	}
	seen += dcb.Position(len(records))
	if err == nil && seen < head {
		err = fmt.Errorf("the head was %d, and a later read ends at %d", head, seen)
	}
	return seen, err
}

func handlesShareTheLog(p *probe) {
	for i := range p.handles {
		writer, reader := p.through(i), p.through(i+1)
		name, before := p.name(fmt.Sprint(i)), reader.head()
		await := background(p, func() (dcb.Position, error) { return reader.store.Wait(p.ctx, before) })
		stored := writer.accept(dcb.AppendRequest{Events: events(event("E")), Key: name, Bookmark: move(name, dcb.NoBookmark, before)})
		if woken, err := await(); woken != stored.Position || err != nil {
			p.Fatalf("Wait on another handle = %d, %v, want %d", woken, err, stored.Position)
		}
		p.must("Lookup on another handle", checkRepeat(reader.lookup(name), stored))
		if got, found := reader.bookmarks()[name]; !found || got != before {
			p.Fatalf("another handle has the bookmark at %d (found: %t), want %d", got, found, before)
		}
		// Nothing waits for this one, so Head alone must bring it in.
		added := writer.add(event("E"))
		reader.wantRead(dcb.ReadRequest{Query: dcb.All(), After: stored.Position}, added...)
	}
}

func handlesShareLeases(p *probe) {
	name, other := p.name("lease"), p.through(1)
	first, elector := p.acquire(name, "a"), other.elector()
	wantBlocked(p, "Acquire of a lease that another handle holds", func(ctx context.Context) (leader.Lease, error) {
		return elector.Acquire(ctx, leader.Candidate{Lease: name, Instance: "gives-up"})
	})
	p.accept(fenced(first.Fence()))
	first.Release()
	second := other.acquire(name, "b")
	other.accept(fenced(second.Fence()))
	p.refuse("a fence that another handle has outdated", dcb.ErrFenced, fenced(first.Fence()))
}
