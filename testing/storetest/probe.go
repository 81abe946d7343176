package storetest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
)

// A probe is one case's hold on a store. Its methods end the case at the first
// fault, so only the case's own goroutine may call them.
type probe struct {
	testing.TB
	ctx context.Context
	// handles are all on one store. The methods below use store, which is one of them.
	handles []dcb.Store
	store   dcb.Store
	// prefix keeps this case's names apart from those of the others.
	prefix string
	// start is the head when the case began.
	start dcb.Position
}

func (c testCase) run(t testing.TB, handles []dcb.Store, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	p := &probe{TB: t, ctx: ctx, handles: handles, store: handles[0], prefix: c.name + "-"}
	p.start = p.head()
	c.check(p)
}

// handle spreads callers over the handles.
func (p *probe) handle(caller int) dcb.Store { return p.handles[caller%len(p.handles)] }

// through returns the probe as it works through that caller's handle.
func (p *probe) through(caller int) *probe {
	other := *p
	other.store = p.handle(caller)
	return &other
}

// name and tag return text that no other case uses.
func (p *probe) name(suffix string) string { return p.prefix + suffix }
func (p *probe) tag(id string) dcb.Tag     { return dcb.Tag(p.prefix + "thing:" + id) }

func (p *probe) must(action string, err error) {
	p.Helper()
	if err != nil {
		p.Fatalf("%s: %v", action, err)
	}
}

func (p *probe) wantError(action string, err, want error) {
	p.Helper()
	if !errors.Is(err, want) {
		p.Fatalf("%s: got error %v, want %v", action, err, want)
	}
}

// head also makes the local copy current, so every local read below calls it.
func (p *probe) head() dcb.Position {
	p.Helper()
	head, err := p.store.Head(p.ctx)
	p.must("Head", err)
	return head
}

func (p *probe) bookmarks() map[string]dcb.Position {
	p.Helper()
	p.head()
	bookmarks, err := p.store.Bookmarks(p.ctx)
	p.must("Bookmarks", err)
	return bookmarks
}

func (p *probe) lookup(key string) dcb.Result {
	p.Helper()
	p.head()
	result, err := p.store.Lookup(p.ctx, key, "")
	p.must("Lookup", err)
	return result
}

func (p *probe) read(request dcb.ReadRequest) []dcb.Record {
	p.Helper()
	p.head()
	records, err := collect(p.ctx, p.store, request)
	p.must("Read", err)
	return records
}

func collect(ctx context.Context, reader dcb.Reader, request dcb.ReadRequest) ([]dcb.Record, error) {
	var records []dcb.Record
	for record, err := range dcb.ReadAll(ctx, reader, request) {
		// The context also ends the loop on a store whose pages never advance.
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

// chain appends requests that must all succeed.
func (p *probe) chain(requests ...dcb.AppendRequest) []dcb.Result {
	p.Helper()
	results, err := p.store.Append(p.ctx, requests...)
	p.must("Append", err)
	if len(results) != len(requests) {
		p.Fatalf("Append gave %d results for %d requests", len(results), len(requests))
	}
	return results
}

// accept appends a request that must be stored as given.
func (p *probe) accept(request dcb.AppendRequest) dcb.Result {
	p.Helper()
	before := p.head()
	result := p.chain(request)[0]
	p.must("Append", checkStored(request, result, before))
	return result
}

func (p *probe) add(events ...dcb.Record) []dcb.Record {
	p.Helper()
	return p.accept(dcb.AppendRequest{Events: events}).Events
}

// refuse appends requests that must fail and leave no trace. It returns the error's text.
func (p *probe) refuse(what string, want error, requests ...dcb.AppendRequest) string {
	p.Helper()
	head, bookmarks := p.head(), p.bookmarks()
	results, err := p.store.Append(p.ctx, requests...)
	p.wantError(what, err, want)
	if errors.Is(err, dcb.ErrOutcomeUnknown) || len(results) > 0 {
		p.Fatalf("%s: got %d results and %v, want a plain refusal", what, len(results), err)
	}
	if p.head() != head || !maps.Equal(p.bookmarks(), bookmarks) {
		p.Fatalf("%s: it was refused, yet the head or a bookmark moved", what)
	}
	return err.Error()
}

func (p *probe) wantRead(request dcb.ReadRequest, want ...dcb.Record) {
	p.Helper()
	if err := sameRecords(p.read(request), want); err != nil {
		p.Fatalf("read %s: %v", brief(request), err)
	}
}

// wantMatches reads only among the events of this case.
func (p *probe) wantMatches(query dcb.Query, want ...dcb.Record) {
	p.Helper()
	p.wantRead(dcb.ReadRequest{Query: query, After: p.start}, want...)
}

func events(records ...dcb.Record) []dcb.Record { return records }

func event(name string, tags ...dcb.Tag) dcb.Record {
	return dcb.Record{Envelope: dcb.Envelope{Type: name, Tags: tags}, Data: []byte(`{}`)}
}

func tagged(tags ...dcb.Tag) dcb.Query { return dcb.Query{{Tags: tags}} }

func unless(query dcb.Query, after dcb.Position) *dcb.Condition {
	return &dcb.Condition{Query: query, After: after}
}

func move(name string, from, to dcb.Position) *dcb.BookmarkMove {
	return &dcb.BookmarkMove{Name: name, From: from, To: to}
}

func repeat(count int, record dcb.Record) []dcb.Record { return slices.Repeat(events(record), count) }
