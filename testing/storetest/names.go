package storetest

import (
	"strconv"

	"github.com/duly-go/duly/dcb"
)

func nameCases() []testCase {
	return []testCase{
		{"NamesMatchByteForByte", namesMatchByteForByte},
		{"KeysAndBookmarksMatchByteForByte", keysAndBookmarksMatchByteForByte},
	}
}

// lookalikes are names that SQL, patterns, collations, number affinity or a
// store's own separators could mistake for each other.
func lookalikes() []string {
	return []string{
		"abc", "ABC", "ab", "abc ", " abc", "a_c", "a%", "%", "a*", "a?c", "[a]bc", `a\bc`,
		"it's", `"abc"`, `abc","ab`, "abc,ab", "abc\nab", "abc\x1fab", "' OR '1'='1", "<a&b>",
		"1", "01", "1.0", "null", "\u00e9", "e\u0301", "\u00c9", "счёт", "口座", "حساب", "💶", "\u2028", "\ufffd",
	}
}

func namesMatchByteForByte(p *probe) {
	var given []dcb.Record
	for _, name := range lookalikes() {
		record := event(name, dcb.Tag(name), dcb.Actor.Tag(name), dcb.Correlation.Tag(name))
		record.Stream = name
		given = append(given, record)
	}
	for _, record := range p.add(given...) {
		p.wantSelects(dcb.Query{
			{Stream: record.Stream}, {Types: []string{record.Type}},
			{Tags: record.Tags[:1]}, {Tags: record.Tags[1:2]}, {Tags: record.Tags[2:]},
		}, record)
		p.wantMatches(dcb.Query{{Stream: record.Stream, Types: []string{record.Type}, Tags: record.Tags}}, record)
	}
}

func keysAndBookmarksMatchByteForByte(p *probe) {
	var requests []dcb.AppendRequest
	for _, name := range lookalikes() {
		requests = append(requests, dcb.AppendRequest{Events: repeat(2, event("E")), Key: name, Bookmark: move(name, dcb.NoBookmark, 0)})
	}
	head := p.start
	for i, result := range p.chain(requests...) {
		p.must("key "+strconv.Quote(requests[i].Key), checkStored(requests[i], result, head))
		p.must("Lookup", checkRepeat(p.lookup(requests[i].Key), result))
		p.wantBookmark(requests[i].Bookmark.Name, 0)
		head = result.Position
	}
}
