package storetest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/duly-go/duly/dcb"
)

func limitCases() []testCase {
	return []testCase{
		{"NameLimits", nameLimits},
		{"TagLimit", tagLimit},
		{"QueryLimits", queryLimits},
		{"MalformedRequests", malformedRequests},
		{"SizeLimits", sizeLimits},
		{"EventLimit", eventLimit},
	}
}

// refuseInvalid puts a sound request first, which must not be stored either,
// and wants the error to mention the cause.
func (p *probe) refuseInvalid(cause string, request dcb.AppendRequest) {
	p.Helper()
	p.wantCause(cause, p.refuse(cause, dcb.ErrInvalid, dcb.AppendRequest{Events: events(event("Sound"))}, request))
}

func (p *probe) refuseQuery(cause string, query dcb.Query) {
	p.Helper()
	_, err := p.store.Read(p.ctx, dcb.ReadRequest{Query: query})
	p.wantError("a read with "+cause, err, dcb.ErrInvalid)
	p.wantCause(cause, err.Error())
	p.refuseInvalid(cause, dcb.AppendRequest{Condition: unless(query, 0)})
}

func (p *probe) wantCause(cause, message string) {
	p.Helper()
	if !strings.Contains(message, cause) {
		p.Fatalf("the error %q does not mention %q", message, cause)
	}
}

func nameLimits(p *probe) {
	longest := strings.Repeat("é", dcb.MaxNameBytes/2)
	record := event(longest, dcb.Tag(longest))
	record.Stream = longest
	request := dcb.AppendRequest{Events: repeat(2, record), Key: longest, Bookmark: move(longest, dcb.NoBookmark, 0)}
	first := p.accept(request)
	p.wantSelects(dcb.Query{{Stream: longest, Types: []string{longest}, Tags: record.Tags}}, first.Events...)
	p.must("Lookup", checkRepeat(p.lookup(longest), first))
	p.wantBookmark(longest, 0)

	for _, bad := range []struct{ cause, name string }{{"1 KiB", longest + "x"}, {"NUL", "a\x00b"}, {"UTF-8", "a\xffb"}} {
		record = event("E")
		record.Stream = bad.name
		p.refuseInvalid(bad.cause, dcb.AppendRequest{Events: events(record)})
		p.refuseInvalid(bad.cause, dcb.AppendRequest{Events: events(event(bad.name))})
		p.refuseInvalid(bad.cause, dcb.AppendRequest{Events: events(event("E", dcb.Tag(bad.name)))})
		p.refuseInvalid(bad.cause, dcb.AppendRequest{Events: events(event("E")), Key: bad.name})
		p.refuseInvalid(bad.cause, dcb.AppendRequest{Bookmark: move(bad.name, dcb.NoBookmark, 0)})
		p.refuseQuery(bad.cause, dcb.Query{{Stream: bad.name}})
		p.refuseQuery(bad.cause, dcb.Query{{Types: []string{bad.name}}})
		p.refuseQuery(bad.cause, tagged(dcb.Tag(bad.name)))
	}
}

func (p *probe) manyTags(count int) []dcb.Tag {
	tags := make([]dcb.Tag, count)
	for i := range tags {
		tags[i] = p.tag(strconv.Itoa(i))
	}
	return tags
}

func tagLimit(p *probe) {
	tags := p.manyTags(dcb.MaxTags + 1)
	most := slices.Concat(tags[:dcb.MaxTags], tracingTags("a"))
	stored := p.add(event("E", most...), event("E", slices.Concat(tags[1:], tracingTags("a"))...))
	p.wantSelects(tagged(most...), stored[0])
	p.refuseInvalid("257 tags", dcb.AppendRequest{Events: events(event("E", tags...))})
	p.refuseQuery("257 tags", tagged(tags...))
}

func queryLimits(p *probe) {
	var items dcb.Query
	var types []string
	for i, tag := range p.manyTags(dcb.MaxQueryItems + 1) {
		types = append(types, "Type"+strconv.Itoa(i))
		items = append(items, dcb.QueryItem{Types: types[i:], Tags: []dcb.Tag{tag, p.tag("shared")}})
	}
	// Every name is in the log, so that a store cannot drop an item as unknown.
	given := make([]dcb.Record, len(items))
	for i, item := range items {
		given[i] = event(types[i], item.Tags...)
	}
	want := p.add(given...)[:dcb.MaxQueryItems]
	p.wantSelects(items[:dcb.MaxQueryItems], want...)
	p.wantSelects(dcb.Query{{Types: types[:dcb.MaxQueryItems]}}, want...)
	p.wantSelects(dcb.Query{{Types: types[:dcb.MaxQueryItems], Tags: []dcb.Tag{p.tag("shared")}}}, want...)
	p.refuseQuery("1001 items", items)
	p.refuseQuery("1001 types", dcb.Query{{Types: types}})
}

func malformedRequests(p *probe) {
	notJSON, badID := event("E"), event("E")
	notJSON.Data, badID.ID = []byte(`{`), "42"
	p.refuseInvalid("JSON", dcb.AppendRequest{Events: events(notJSON)})
	p.refuseInvalid("ULID", dcb.AppendRequest{Events: events(event("E"), badID)})
	p.refuseInvalid("type", dcb.AppendRequest{Events: events(event(""))})
	p.refuseInvalid("empty entity id", dcb.AppendRequest{Events: events(event("E", p.tag("")))})
	p.refuseInvalid("slash", dcb.AppendRequest{Events: events(event("E")), Key: "key/1"})
	p.refuseInvalid("fingerprint", dcb.AppendRequest{Events: events(event("E")), Fingerprint: "alone"})
	p.refuseInvalid("negative", dcb.AppendRequest{Condition: unless(dcb.All(), -1)})
	p.refuseInvalid("bookmark", dcb.AppendRequest{Bookmark: move("", dcb.NoBookmark, 0)})
	p.refuseQuery("dcb.All()", nil)
	p.refuseQuery("dcb.All()", dcb.Query{{}})
	p.refuseQuery("empty entity id", tagged(p.tag("")))
	for _, request := range []dcb.ReadRequest{{After: -1}, {UpTo: -1}, {Limit: -1}} {
		request.Query = dcb.All()
		_, err := p.store.Read(p.ctx, request)
		p.wantError("a read with a negative number", err, dcb.ErrInvalid)
	}
}

func eventOfPayload(size int) dcb.Record {
	record := event("E")
	record.Data = []byte(`"` + strings.Repeat("x", size-2) + `"`)
	return record
}

func sizeLimits(p *probe) {
	p.refuseInvalid("1 MiB", dcb.AppendRequest{Events: events(eventOfPayload(dcb.MaxPayloadBytes + 1))})
	largest := dcb.AppendRequest{Events: repeat(7, eventOfPayload(dcb.MaxPayloadBytes)), Key: p.name("key")}
	room := dcb.MaxAppendBytes - largest.Size() - len("E")
	over := dcb.AppendRequest{Events: events(eventOfPayload(room + 1))}
	p.wantCause("8 MiB", p.refuse("a byte too many in one request", dcb.ErrInvalid,
		dcb.AppendRequest{Events: slices.Concat(largest.Events, over.Events)}))
	p.refuse("a byte too many in one call", dcb.ErrInvalid, largest, over)
	largest.Events = append(largest.Events, eventOfPayload(room))
	p.wantWhole(largest)
}

func eventLimit(p *probe) {
	largest := dcb.AppendRequest{Events: repeat(dcb.MaxAppendEvents, event("E", p.tag("a"))), Key: p.name("key")}
	p.wantCause("10001 events", p.refuse("an event too many in one request", dcb.ErrInvalid,
		dcb.AppendRequest{Events: repeat(dcb.MaxAppendEvents+1, event("E"))}))
	p.refuseInvalid("10001 events", largest)
	p.wantWhole(largest)
}

// wantWhole stores a request too large for one page, which a repeat must still return in full.
func (p *probe) wantWhole(request dcb.AppendRequest) {
	p.Helper()
	first := p.accept(request)
	p.wantRepeat(dcb.AppendRequest{Events: events(event("E")), Key: request.Key}, first)
	p.wantPages(dcb.ReadRequest{Query: dcb.All(), After: p.start}, first.Events)
}
