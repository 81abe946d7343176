package storetest

import (
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

func bookmarkCases() []testCase {
	return []testCase{
		{"BookmarkComparesAndSets", bookmarkComparesAndSets},
		{"BookmarkMovesWithItsEvents", bookmarkMovesWithItsEvents},
		{"RepeatMovesBookmark", repeatMovesBookmark},
		{"BookmarkComesBeforeKeyAndCondition", bookmarkComesBeforeKeyAndCondition},
	}
}

func (p *probe) wantBookmark(name string, want dcb.Position) {
	p.Helper()
	if got, exists := p.bookmarks()[name]; !exists || got != want {
		p.Fatalf("bookmark %.80q is at %d (it exists: %t), want %d", name, got, exists, want)
	}
}

func bookmarkComparesAndSets(p *probe) {
	name, at := p.name("bookmark"), p.add(event("E"))[0].Position
	moving := func(from, to dcb.Position) dcb.AppendRequest {
		return dcb.AppendRequest{Bookmark: move(name, from, to)}
	}
	p.refuse("moving a missing bookmark from 0", dcb.ErrBookmarkMoved, moving(0, at))
	p.accept(moving(dcb.NoBookmark, 0))
	p.wantBookmark(name, 0)
	p.refuse("creating it again", dcb.ErrBookmarkMoved, moving(dcb.NoBookmark, at))
	p.accept(moving(0, at))
	p.refuse("the same move again", dcb.ErrBookmarkMoved, moving(0, at))
	p.accept(moving(at, at))
	clear(p.bookmarks()) // the map is the caller's own
	p.wantBookmark(name, at)
	p.accept(moving(at, 0))
	p.wantBookmark(name, 0)
}

func bookmarkMovesWithItsEvents(p *probe) {
	name := p.name("bookmark")
	at := p.accept(dcb.AppendRequest{Events: events(event("E", p.tag("a"))), Bookmark: move(name, dcb.NoBookmark, 0)}).Position
	p.refuse("events with a stale move", dcb.ErrBookmarkMoved,
		dcb.AppendRequest{Events: events(event("E")), Key: p.name("key"), Bookmark: move(name, at, at)})
	p.refuse("a move with a failed condition", dcb.ErrConflict,
		dcb.AppendRequest{Events: events(event("E")), Bookmark: move(name, 0, at), Condition: unless(tagged(p.tag("a")), 0)})
	p.accept(dcb.AppendRequest{Events: events(event("E")), Key: p.name("key"), Bookmark: move(name, 0, at)})
	p.wantBookmark(name, at)
}

func repeatMovesBookmark(p *probe) {
	name := p.name("bookmark")
	request := dcb.AppendRequest{
		Events: events(event("E")), Key: p.name("key"), Fingerprint: "first", Bookmark: move(name, dcb.NoBookmark, 0),
	}
	first := p.accept(request)
	request.Bookmark = move(name, 0, first.Position)
	reused := request
	reused.Fingerprint = "second"
	p.refuse("a move under a reused key", idempotency.ErrKeyReused, reused)
	p.wantRepeat(request, first)
	p.wantBookmark(name, first.Position)
}

func bookmarkComesBeforeKeyAndCondition(p *probe) {
	request := dcb.AppendRequest{
		Events: events(event("E", p.tag("a"))), Condition: unless(tagged(p.tag("a")), 0),
		Key: p.name("key"), Fingerprint: "first", Bookmark: move(p.name("bookmark"), dcb.NoBookmark, 0),
	}
	p.accept(request)
	p.refuse("a stale move with a known key", dcb.ErrBookmarkMoved, request)
	request.Fingerprint = "second"
	p.refuse("a stale move with a reused key", dcb.ErrBookmarkMoved, request)
	request.Key = p.name("new")
	p.refuse("a stale move with a failed condition", dcb.ErrBookmarkMoved, request)
}
