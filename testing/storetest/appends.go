package storetest

import (
	"slices"
	"time"

	"github.com/duly-go/duly/dcb"
)

func appendCases() []testCase {
	return []testCase{
		{"FillsInWhatIsZero", fillsInWhatIsZero},
		{"KeepsWhatIsGiven", keepsWhatIsGiven},
		{"ConditionLooksAfterItsPosition", conditionLooksAfterItsPosition},
		{"ConditionAtZeroIsNotNoCondition", conditionAtZeroIsNotNoCondition},
		{"RequestWithoutEventsIsChecked", requestWithoutEventsIsChecked},
		{"ChainSeesItsEarlierRequests", chainSeesItsEarlierRequests},
		{"ChainStopsAtFirstFailure", chainStopsAtFirstFailure},
	}
}

func startsEmpty(p *probe) {
	if p.start != 0 || len(p.bookmarks()) != 0 || !isZero(p.lookup("unknown")) {
		p.Fatalf("a new store has head %d and bookmarks %v, or knows a key", p.start, p.bookmarks())
	}
	if head, err := p.store.Wait(p.ctx, -1); head != 0 || err != nil {
		p.Fatalf("Wait(-1) = %d, %v in an empty store", head, err)
	}
	p.wantMatches(dcb.All())
	p.wantRead(dcb.ReadRequest{Query: dcb.All(), Backward: true, Limit: 1})
	p.refuse("a condition past the head", dcb.ErrInvalid, dcb.AppendRequest{Events: events(event("E")), Condition: unless(dcb.All(), 1)})
	if first := p.accept(dcb.AppendRequest{Events: events(event("E")), Condition: unless(dcb.All(), 0)}); first.Position != 1 {
		p.Fatalf("the first event is at %d, want 1", first.Position)
	}
}

func fillsInWhatIsZero(p *probe) {
	given := events(event("First", p.tag("a")), event("Second"))
	untouched := slices.Clone(given)
	stored := slices.Concat(p.add(given...), p.add(given...))
	p.must("the caller's events after Append", sameRecords(given, untouched))
	ids := map[dcb.EventID]bool{}
	for _, record := range stored {
		ids[record.ID] = true
	}
	if len(ids) != len(stored) {
		p.Fatalf("%d events share %d ids", len(stored), len(ids))
	}
	p.wantMatches(dcb.All(), stored...)
	if head, last := p.head(), stored[len(stored)-1].Position; head != last {
		p.Fatalf("Head = %d, want %d", head, last)
	}
}

// The ids and times fall while the positions rise, so neither may order anything.
func keepsWhatIsGiven(p *probe) {
	given := []dcb.Record{
		{Data: []byte("{ \"z\": 1.0,\n\"a\": \"<é&\\u0000>\", \"n\": 12345678901234567890 }"), Envelope: dcb.Envelope{
			ID: "7ZZZZZZZZZZZZZZZZZZZZZZZZZ", Time: time.Date(2200, 1, 2, 3, 4, 5, 123456789, time.FixedZone("", 19800)),
			Stream: "billing", Type: "E", Version: 7, Tags: []dcb.Tag{"z:1", "a:1", "plain"},
			Position: 1 << 40, Key: "not-the-callers-to-set",
		}},
		{Data: []byte(`7.0`), Envelope: dcb.Envelope{
			ID: "01ARZ3NDEKTSV4RRFFQ69G5FAV", Time: time.Unix(0, 0), Stream: dcb.SystemStream, Type: "1e3",
		}},
		{Data: []byte(`null`), Envelope: dcb.Envelope{ID: "00000000000000000000000001", Time: time.Unix(-1e9, 1), Type: "E"}},
	}
	stored := p.add(given...)
	if stored[0].Position == given[0].Position {
		p.Fatalf("the store took the caller's position")
	}
	p.wantMatches(dcb.All(), stored...)
}

func conditionLooksAfterItsPosition(p *probe) {
	boundary := tagged(p.tag("a"))
	stored := p.add(event("E"), event("E", p.tag("a")), event("E", p.tag("b")))
	request := func(after dcb.Position) dcb.AppendRequest {
		return dcb.AppendRequest{Events: events(event("E"), event("E", p.tag("a"))), Condition: unless(boundary, after)}
	}
	p.refuse("a match just after the position", dcb.ErrConflict, request(stored[0].Position))
	p.refuse("a position just past the head", dcb.ErrInvalid, request(p.head()+1))
	p.accept(request(stored[1].Position))
	p.refuse("the same condition again", dcb.ErrConflict, request(stored[1].Position))
	p.accept(request(p.head()))
}

func conditionAtZeroIsNotNoCondition(p *probe) {
	claim := dcb.AppendRequest{Events: events(event("Claimed", p.tag("a"))), Condition: unless(tagged(p.tag("a")), 0)}
	p.accept(claim)
	p.refuse("a second claim", dcb.ErrConflict, claim)
	claim.Condition = nil
	p.accept(claim)
}

func requestWithoutEventsIsChecked(p *probe) {
	stored := p.add(event("E", p.tag("a")), event("E"))
	p.chain()
	p.accept(dcb.AppendRequest{})
	p.accept(dcb.AppendRequest{Condition: unless(tagged(p.tag("a")), stored[0].Position)})
	p.refuse("a failed condition without events", dcb.ErrConflict, dcb.AppendRequest{Condition: unless(tagged(p.tag("a")), 0)})
	p.wantMatches(dcb.All(), stored...)
}

func chainSeesItsEarlierRequests(p *probe) {
	key, bookmark := p.name("key"), p.name("bookmark")
	requests := []dcb.AppendRequest{
		{Events: events(event("First"), event("Second")), Key: key, Bookmark: move(bookmark, dcb.NoBookmark, 0)},
		{Events: events(event("Repeat")), Key: key, Bookmark: move(bookmark, 0, p.start)},
		{Events: events(event("Third"))},
		{},
	}
	results := p.chain(requests...)
	p.must("the first request", checkStored(requests[0], results[0], p.start))
	p.must("its repeat", checkRepeat(results[1], results[0]))
	p.must("the third request", checkStored(requests[2], results[2], results[0].Position))
	p.must("the empty request", checkStored(requests[3], results[3], results[2].Position))
	p.wantMatches(dcb.All(), slices.Concat(results[0].Events, results[2].Events)...)
}

func chainStopsAtFirstFailure(p *probe) {
	first := dcb.AppendRequest{Events: events(event("Kept", p.tag("a")))}
	results, err := p.store.Append(p.ctx, first,
		dcb.AppendRequest{Events: events(event("Conflicts")), Condition: unless(tagged(p.tag("a")), p.start)},
		dcb.AppendRequest{Events: events(event("Behind")), Key: p.name("key"), Bookmark: move(p.name("bookmark"), dcb.NoBookmark, 0)},
		dcb.AppendRequest{Bookmark: move(p.name("absent"), 0, 0)},
	)
	p.wantError("a chain whose second request conflicts with its first", err, dcb.ErrConflict)
	if len(results) != 1 {
		p.Fatalf("got %d results, want that of the first request", len(results))
	}
	p.must("the first request", checkStored(first, results[0], p.start))
	p.wantMatches(dcb.All(), results[0].Events...)
	if _, moved := p.bookmarks()[p.name("bookmark")]; moved || !isZero(p.lookup(p.name("key"))) {
		p.Fatalf("a request behind the failure moved its bookmark or spent its key")
	}
}
