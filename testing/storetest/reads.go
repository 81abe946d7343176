package storetest

import (
	"fmt"

	"github.com/duly-go/duly/dcb"
)

func readCases() []testCase {
	return []testCase{
		{"ItemsAreOrAndTagsAreAnd", itemsAreOrAndTagsAreAnd},
		{"StreamsShareOneOrder", streamsShareOneOrder},
		{"TracingTagsCanBeQueried", tracingTagsCanBeQueried},
		{"TagGivenTwiceMatchesOnce", tagGivenTwiceMatchesOnce},
		{"RangesDirectionsAndLimits", rangesDirectionsAndLimits},
		{"ReadersOwnTheirRecords", readersOwnTheirRecords},
	}
}

// wantSelects checks that, among the events of this case, reads in both
// directions and conditions agree on what the query matches.
func (p *probe) wantSelects(query dcb.Query, want ...dcb.Record) {
	p.Helper()
	p.wantMatches(query, want...)
	p.wantRead(dcb.ReadRequest{Query: query, After: p.start, Backward: true}, reversed(want)...)
	after := p.start
	if len(want) > 0 {
		after = want[len(want)-1].Position
		p.refuse(fmt.Sprintf("condition %s before its last match", brief(query)), dcb.ErrConflict,
			dcb.AppendRequest{Condition: unless(query, after-1)})
	}
	_, err := p.store.Append(p.ctx, dcb.AppendRequest{Condition: unless(query, after)})
	p.must(fmt.Sprintf("condition %s with no match after %d", brief(query), after), err)
}

func itemsAreOrAndTagsAreAnd(p *probe) {
	a, b := p.tag("a"), p.tag("b")
	e := p.add(event("X", a, b), event("X", a), event("Y", b), event("Z"))
	p.wantSelects(dcb.Query{{Tags: []dcb.Tag{a}}, {Tags: []dcb.Tag{b}}}, e[0], e[1], e[2])
	p.wantSelects(tagged(b, a), e[0])
	p.wantSelects(tagged(a, p.tag("unknown")))
	p.wantSelects(dcb.Query{{Types: []string{"Y", "Unknown", "X"}}}, e[0], e[1], e[2])
	p.wantSelects(dcb.Query{{Types: []string{"Unknown"}, Tags: []dcb.Tag{a}}})
	p.wantSelects(dcb.Query{{Types: []string{"X", "Z"}, Tags: []dcb.Tag{b}}}, e[0])
	p.wantSelects(dcb.Query{{Types: []string{"Y"}, Tags: []dcb.Tag{a}}, {Types: []string{"X"}, Tags: []dcb.Tag{b}}}, e[0])
	p.wantSelects(dcb.Query{{Types: []string{"X", "X"}, Tags: []dcb.Tag{a, a}}, {Types: []string{"X"}}}, e[0], e[1])
	p.wantSelects(dcb.Query{{Tags: []dcb.Tag{a}}, {All: true}}, e...)
}

func streamsShareOneOrder(p *probe) {
	a := p.tag("a")
	e := repeat(4, event("E", a))
	e[1].Stream, e[2].Stream, e[3].Stream = "billing", dcb.DomainStream, dcb.SystemStream
	e = p.add(e...)
	p.wantSelects(dcb.All(), e...)
	p.wantSelects(dcb.Query{{Types: []string{"E"}}}, e...)
	p.wantSelects(tagged(a), e...)
	p.wantSelects(dcb.Query{{Stream: dcb.DomainStream}}, e[0], e[2])
	p.wantSelects(dcb.Query{{Stream: "billing", Types: []string{"E"}}}, e[1])
	p.wantSelects(dcb.Query{{Stream: "billing", Tags: []dcb.Tag{a}}, {Stream: dcb.SystemStream}}, e[1], e[3])
	p.wantSelects(dcb.Query{{Stream: "unknown", Tags: []dcb.Tag{a}}})
}

func tracingTags(id string) []dcb.Tag {
	return []dcb.Tag{
		dcb.Actor.Tag(id), dcb.Channel.Tag(id), dcb.CommandName.Tag(id), dcb.Instance.Tag(id),
		dcb.CausedBy.Tag(dcb.EventID(id)), dcb.Correlation.Tag(id),
	}
}

func tracingTagsCanBeQueried(p *probe) {
	own, ann, anna := p.tag("a"), tracingTags("ann"), tracingTags("anna")
	e := p.add(
		event("X", append([]dcb.Tag{own}, ann...)...),
		event("Y", ann...),
		event("X", append([]dcb.Tag{own}, anna...)...),
		event("Z"),
	)
	for _, tag := range ann {
		p.wantSelects(tagged(tag), e[0], e[1])
		p.wantSelects(tagged(tag, own), e[0])
		p.wantSelects(dcb.Query{{Types: []string{"X"}, Tags: []dcb.Tag{tag}}}, e[0])
		// The limit must count matches, not the candidates that a store scans.
		p.wantRead(dcb.ReadRequest{Query: tagged(own, tag), After: p.start, Backward: true, Limit: 1}, e[0])
	}
	p.wantSelects(tagged(ann...), e[0], e[1])
	p.wantSelects(tagged(ann[0], anna[1]))
	p.wantSelects(dcb.Query{{Tags: anna[:1]}, {Types: []string{"Z"}}}, e[2], e[3])
}

func tagGivenTwiceMatchesOnce(p *probe) {
	a, b := p.tag("a"), p.tag("b")
	p.chain(dcb.AppendRequest{Events: events(event("E", a, a))})
	p.wantSelects(tagged(a), p.read(dcb.ReadRequest{Query: dcb.All(), After: p.start})...)
	p.wantSelects(tagged(a, b))
}

func rangesDirectionsAndLimits(p *probe) {
	a, b := p.tag("a"), p.tag("b")
	e := p.add(event("E", a), event("E", b), event("E", a, b), event("E", b), event("E", a))
	at := func(i int) dcb.Position { return e[i].Position }
	for _, query := range []dcb.Query{dcb.All(), {{Types: []string{"E"}}}, {{Tags: []dcb.Tag{a}}, {Tags: []dcb.Tag{b}}}} {
		for _, span := range []struct {
			after, upTo dcb.Position
			want        []dcb.Record
		}{
			{p.start, 0, e}, {at(0), at(3), e[1:4]}, {at(1), at(2), e[2:3]}, {at(2), at(4) + 100, e[3:]},
			{at(2), at(2), nil}, {at(3), at(1), nil}, {at(4), 0, nil}, {at(4) + 100, 0, nil},
		} {
			for _, limit := range []int{0, 1, 3, 100} {
				request := dcb.ReadRequest{Query: query, After: span.after, UpTo: span.upTo, Limit: limit}
				p.wantPages(request, span.want)
				request.Backward = true
				p.wantPages(request, reversed(span.want))
			}
		}
	}
}

func readersOwnTheirRecords(p *probe) {
	request := dcb.AppendRequest{Events: events(event("E", p.tag("a"))), Key: p.name("key")}
	result := p.accept(request)
	want := storedForm(dcb.AppendRequest{Events: events(event("E", p.tag("a"))), Key: request.Key}, 0, result.Events[0].Envelope)
	for _, records := range [][]dcb.Record{
		request.Events, result.Events, p.lookup(request.Key).Events, p.read(dcb.ReadRequest{Query: tagged(p.tag("a"))}),
	} {
		for _, record := range records {
			clear(record.Data)
			clear(record.Tags)
		}
	}
	p.wantMatches(dcb.All(), want)
	p.must("Lookup", sameRecords(p.lookup(request.Key).Events, events(want)))
}
