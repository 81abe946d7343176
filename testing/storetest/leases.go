package storetest

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
)

func leaseCases() []testCase {
	return []testCase{
		{"UnknownFenceIsRefused", unknownFenceIsRefused},
		{"LeaseHasOneHolder", leaseHasOneHolder},
		{"FenceIsCurrentUntilNextAcquisition", fenceIsCurrentUntilNextAcquisition},
		{"FenceComesFirst", fenceComesFirst},
		{"LeasesAreIndependent", leasesAreIndependent},
		{"HoldersShowReports", holdersShowReports},
	}
}

func (p *probe) elector() leader.Elector {
	elector, ok := dcb.As[leader.Elector](p.store)
	if !ok {
		p.Skip("the store is not a leader.Elector")
	}
	return elector
}

// acquire ends its context on return, which must not end the lease.
func (p *probe) acquire(name, instance string) leader.Lease {
	p.Helper()
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	lease, err := p.elector().Acquire(ctx, leader.Candidate{Lease: name, Instance: instance})
	p.must("Acquire", err)
	p.Cleanup(lease.Release)
	if fence := lease.Fence(); fence.Lease != name {
		p.Fatalf("lease %.80q has the fence of %.80q", name, fence.Lease)
	}
	return lease
}

func (p *probe) wantHeld(lease leader.Lease) {
	p.Helper()
	select {
	case <-lease.Lost():
		p.Fatalf("lease %.80q was lost for no reason", lease.Fence().Lease)
	default:
	}
}

// wantHolder polls, since Holders may lag and nothing signals its changes.
func (p *probe) wantHolder(lease leader.Lease, instance string, report []byte) {
	p.Helper()
	fence := lease.Fence()
	for {
		holders, err := p.elector().Holders(p.ctx)
		p.must("Holders", err)
		if !slices.IsSortedFunc(holders, func(a, b leader.Holder) int { return strings.Compare(a.Lease, b.Lease) }) {
			p.Fatalf("Holders is not sorted by name: %s", brief(holders))
		}
		var got leader.Holder
		if i := slices.IndexFunc(holders, func(h leader.Holder) bool { return h.Lease == fence.Lease }); i >= 0 {
			got = holders[i]
		}
		if got.Instance == instance && got.Token == fence.Token && (report == nil || bytes.Equal(got.Report, report)) {
			return
		}
		select {
		case <-time.After(moment):
		case <-p.ctx.Done():
			p.Fatalf("Holders shows instance %q, token %d and report %.40q, want %q, %d and %.40q",
				got.Instance, got.Token, got.Report, instance, fence.Token, report)
		}
	}
}

func fenced(fence dcb.Fence) dcb.AppendRequest {
	return dcb.AppendRequest{Events: events(event("E")), Fence: fence}
}

func unknownFenceIsRefused(p *probe) {
	p.elector()
	p.refuse("a lease that was never granted", dcb.ErrFenced, fenced(dcb.Fence{Lease: p.name("lease"), Token: 1}))
	p.refuse("the same with token 0", dcb.ErrFenced, fenced(dcb.Fence{Lease: p.name("lease")}))
	fence := p.acquire(p.name("lease"), "a").Fence()
	fence.Token++
	p.refuse("a token that was never granted", dcb.ErrFenced, fenced(fence))
}

func leaseHasOneHolder(p *probe) {
	elector, name := p.elector(), p.name("lease")
	stand := func(ctx context.Context, instance string) (leader.Lease, error) {
		return elector.Acquire(ctx, leader.Candidate{Lease: name, Instance: instance, Spread: true})
	}
	first := p.acquire(name, "a")
	await := background(p, func() (leader.Lease, error) { return stand(p.ctx, "b") })
	wantBlocked(p, "Acquire of a held lease", func(ctx context.Context) (leader.Lease, error) { return stand(ctx, "gives-up") })
	p.wantHeld(first)
	p.accept(fenced(first.Fence()))

	first.Release()
	p.wantClosed("Lost stayed open after Release", first.Lost())
	second, err := await()
	p.must("Acquire of a released lease", err)
	p.Cleanup(second.Release)
	first.Release()
	wantBlocked(p, "Acquire after the earlier holder's second Release", func(ctx context.Context) (leader.Lease, error) {
		return stand(ctx, "gives-up")
	})
	p.wantHeld(second)
	p.wantHolder(second, "b", nil)

	second.Release()
	p.acquire(name, "c") // would hang behind a candidate that gave up yet still stands
}

func fenceIsCurrentUntilNextAcquisition(p *probe) {
	var earlier []dcb.Fence
	for _, instance := range []string{"a", "a", "b"} {
		lease := p.acquire(p.name("lease"), instance)
		for _, old := range earlier {
			if lease.Fence().Token <= old.Token {
				p.Fatalf("token %d follows token %d", lease.Fence().Token, old.Token)
			}
			p.refuse("events under an outdated fence", dcb.ErrFenced, fenced(old))
			p.refuse("a move under an outdated fence", dcb.ErrFenced,
				dcb.AppendRequest{Fence: old, Bookmark: move(p.name("bookmark"), dcb.NoBookmark, 0)})
		}
		p.accept(fenced(lease.Fence()))
		p.add(event("Unfenced"))
		lease.Release()
		p.wantHolder(lease, "", nil)
		p.accept(fenced(lease.Fence()))
		earlier = append(earlier, lease.Fence())
	}
}

func fenceComesFirst(p *probe) {
	lease := p.acquire(p.name("lease"), "a")
	request := dcb.AppendRequest{
		Events: events(event("E", p.tag("a"))), Condition: unless(tagged(p.tag("a")), 0),
		Key: p.name("key"), Bookmark: move(p.name("bookmark"), dcb.NoBookmark, 0), Fence: lease.Fence(),
	}
	p.accept(request)
	lease.Release()
	p.acquire(p.name("lease"), "b")
	p.refuse("an outdated fence with a stale move", dcb.ErrFenced, request)
	request.Bookmark = nil
	p.refuse("an outdated fence with a known key", dcb.ErrFenced, request)
	request.Key = ""
	p.refuse("an outdated fence with a failed condition", dcb.ErrFenced, request)
}

// The names are ones that would collide, or fail, as names of files.
func leasesAreIndependent(p *probe) {
	var leases []leader.Lease
	for _, name := range []string{
		"b", "a", "A", "a/b", "a_b", "a%2Fb", "a/./b", "it's 口座", strings.Repeat("n", dcb.MaxNameBytes-len(p.prefix)),
	} {
		leases = append(leases, p.acquire(p.name(name), "a"))
	}
	var requests []dcb.AppendRequest
	for _, lease := range leases {
		p.wantHeld(lease)
		p.wantHolder(lease, "a", nil)
		requests = append(requests, fenced(lease.Fence()))
	}
	p.chain(requests...)
}

func holdersShowReports(p *probe) {
	lease := p.acquire(p.name("lease"), "a")
	largest := bytes.Repeat([]byte{0, 0xff}, leader.MaxReportBytes/2)
	for _, report := range [][]byte{[]byte("first"), largest, []byte("short")} {
		p.must("Report", lease.Report(p.ctx, report))
		p.wantHolder(lease, "a", report)
	}
	if lease.Report(p.ctx, append(largest, 0)) == nil {
		p.Fatalf("Report took more than leader.MaxReportBytes")
	}
	p.wantHeld(lease)
	p.wantHolder(lease, "a", []byte("short"))
	if p.head() != p.start {
		p.Fatalf("a lease or its report went into the log")
	}
}
