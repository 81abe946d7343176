package storetest

import (
	"slices"

	"github.com/duly-go/duly/dcb"
)

func pagingCases() []testCase {
	return []testCase{
		{"PagesCoverLongLog", pagesCoverLongLog},
		{"ReadLoopMayWrite", readLoopMayWrite},
	}
}

// wantPages checks every page of a read. The matches are all that its range
// holds, in its direction and regardless of its limit. Call head first.
func (p *probe) wantPages(request dcb.ReadRequest, matches []dcb.Record) {
	p.Helper()
	for {
		page, err := p.store.Read(p.ctx, request)
		p.must("Read", err)
		count := len(page.Records)
		if err := sameRecords(page.Records, matches[:min(max(count, 1), len(matches))]); err != nil {
			p.Fatalf("read %s: %v", brief(request), err)
		}
		matches = matches[count:]
		switch {
		case request.Limit > 0 && count > request.Limit:
			p.Fatalf("read %s: got %d events, over its limit", brief(request), count)
		case len(matches) > 0 && !page.More:
			p.Fatalf("read %s: More is false with %d matches left", brief(request), len(matches))
		case !page.More || count == 0 || count == request.Limit:
			return
		}
		request.Limit = max(request.Limit-count, 0)
		switch last := page.Records[count-1].Position; {
		case !request.Backward:
			request.After = last
		case last == 1:
			return
		default:
			request.UpTo = last - 1
		}
	}
}

// Rare matches stand at both ends and in the middle of thousands of near
// misses, which a store that scans a bounded number of rows a page would lose.
func pagesCoverLongLog(p *probe) {
	even, odd, rare := p.tag("even"), p.tag("odd"), dcb.Actor.Tag(p.name("rare"))
	misses := slices.Repeat(events(event("Even", even), event("Odd", odd)), 1200)
	match := events(event("Rare", even, odd, rare))
	all := p.add(slices.Concat(match, misses, match, misses, match)...)
	few := events(all[0], all[len(all)/2], all[len(all)-1])
	p.head()
	for _, read := range []struct {
		query dcb.Query
		want  []dcb.Record
	}{
		{dcb.All(), all},
		{dcb.Query{{Tags: []dcb.Tag{even}}, {Types: []string{"Odd", "Rare"}}}, all},
		{tagged(even, odd), few},
		{tagged(rare), few},
		{tagged(even, rare), few},
		{dcb.Query{{Types: []string{"Rare"}, Tags: []dcb.Tag{odd}}}, few},
	} {
		p.wantPages(dcb.ReadRequest{Query: read.query, After: p.start}, read.want)
		p.wantPages(dcb.ReadRequest{Query: read.query, After: p.start, Backward: true, Limit: 2001}, reversed(read.want))
		p.refuse("a condition with a distant match", dcb.ErrConflict, dcb.AppendRequest{Condition: unless(read.query, all[0].Position)})
	}
}

// A store that kept a cursor for each unfinished read would run out of
// connections here, or block the write.
func readLoopMayWrite(p *probe) {
	want := p.add(repeat(3, event("E", p.tag("a")))...)
	p.head()
	request := dcb.ReadRequest{Query: tagged(p.tag("a")), Limit: 2}
	for range 200 {
		p.wantPages(request, want)
	}
	for _, err := range dcb.ReadAll(p.ctx, p.store, request) {
		p.must("Read", err)
		want = append(want, p.add(event("E", p.tag("a")))...)
		p.wantMatches(request.Query, want...)
	}
}
