package storetest

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
)

// endingCases come last: an abandoned write may land late, and Close is final.
func endingCases() []testCase {
	return []testCase{
		{"FailuresTouchNoOtherCaller", failuresTouchNoOtherCaller},
		{"CloseEndsEveryCall", closeEndsEveryCall},
	}
}

// Sound, conflicting and cancelled appends arrive together, so that a store
// which commits waiting appends as a group has to keep them apart.
func failuresTouchNoOtherCaller(p *probe) {
	const callers, eventsEach = 48, 20
	p.add(event("E", p.tag("taken")))
	tagOf := func(caller int) dcb.Tag { return p.tag(strconv.Itoa(caller)) }
	outcomes := together(callers, func(caller int) error {
		ctx, cancel := context.WithCancel(p.ctx)
		defer cancel()
		request := dcb.AppendRequest{Events: repeat(eventsEach, event("E", tagOf(caller)))}
		switch caller % 4 {
		case 1:
			request.Condition = unless(tagged(p.tag("taken")), 0)
		case 2:
			cancel()
		case 3:
			defer time.AfterFunc(time.Duration(caller)*100*time.Microsecond, cancel).Stop()
		}
		_, err := p.handle(caller/4).Append(ctx, request) // each handle gets all four kinds
		return err
	})
	for caller, err := range outcomes {
		switch {
		case caller%4 == 0:
			p.must("a sound append beside failing ones", err)
		case caller%4 == 1:
			p.wantError("a conflicting append", err, dcb.ErrConflict)
		case err != nil && !errors.Is(err, dcb.ErrOutcomeUnknown):
			p.wantError("a cancelled append", err, context.Canceled)
		}
		stored := len(p.read(dcb.ReadRequest{Query: tagged(tagOf(caller))}))
		mayBeStored := err == nil || errors.Is(err, dcb.ErrOutcomeUnknown)
		if sound := stored == eventsEach && mayBeStored || stored == 0 && err != nil; !sound {
			p.Fatalf("an append of %d events returned %v and stored %d", eventsEach, err, stored)
		}
	}
	p.add(event("E")) // a gap shows only once something follows it
	p.wantNoGap()
}

func closeEndsEveryCall(p *probe) {
	closer, ok := dcb.As[io.Closer](p.store)
	if !ok {
		p.Skip("the store is not an io.Closer")
	}
	wantLeasesEnded := func() {}
	if elector, ok := dcb.As[leader.Elector](p.store); ok {
		lease := p.acquire(p.name("lease"), "a")
		await := background(p, func() (leader.Lease, error) {
			return elector.Acquire(p.ctx, leader.Candidate{Lease: p.name("lease"), Instance: "b"})
		})
		wantLeasesEnded = func() {
			p.wantClosed("Lost stayed open after Close", lease.Lost())
			// Close frees the first lease, so the candidate may still get one, which it then loses.
			if late, err := await(); err == nil {
				p.wantClosed("a lease granted during Close was not lost", late.Lost())
			} else {
				p.wantError("Acquire during Close", err, dcb.ErrClosed)
			}
		}
	}
	await := background(p, func() (dcb.Position, error) { return p.store.Wait(p.ctx, 1<<60) })
	p.add(event("E"))
	p.must("Close", closer.Close())
	_, err := await()
	p.wantError("Wait during Close", err, dcb.ErrClosed)
	wantLeasesEnded()

	_, err = p.store.Append(p.ctx, dcb.AppendRequest{Events: events(event("E"))})
	p.wantError("Append after Close", err, dcb.ErrClosed)
	_, err = p.store.Read(p.ctx, dcb.ReadRequest{Query: dcb.All()})
	p.wantError("Read after Close", err, dcb.ErrClosed)
	_, err = p.store.Head(p.ctx)
	p.wantError("Head after Close", err, dcb.ErrClosed)
	_, err = p.store.Lookup(p.ctx, "key", "")
	p.wantError("Lookup after Close", err, dcb.ErrClosed)
	_, err = p.store.Bookmarks(p.ctx)
	p.wantError("Bookmarks after Close", err, dcb.ErrClosed)
}
