package storetest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
)

// agreesWithModel needs a store of its own, since the model starts empty.
func agreesWithModel(p *probe) {
	const seed, steps, readsEach = 1, 200, 5
	g, m := newGenerator(seed), newModel()
	fences := p.someFences(m)
	for step := range steps {
		requests := g.chain(m, fences)
		results, err := p.store.Append(p.ctx, requests...)
		p.must(fmt.Sprintf("the append of step %d", step), m.follow(requests, results, err))

		if head, bookmarks := p.head(), p.bookmarks(); head != m.head() || !maps.Equal(bookmarks, m.bookmarks) {
			p.Fatalf("after step %d: head %d and bookmarks %v, want %d and %v", step, head, bookmarks, m.head(), m.bookmarks)
		}
		for range readsEach {
			request := g.read(m.head())
			p.wantPages(request, m.matches(request))
		}
		key, fingerprint := g.key()
		got, err := p.store.Lookup(p.ctx, key, fingerprint)
		want, wantErr := m.lookup(key, fingerprint)
		p.wantError("Lookup of "+key, err, wantErr)
		if err == nil && (!isZero(got) || !isZero(want)) {
			p.must("Lookup of "+key, checkRepeat(got, want))
		}
	}
	p.wantMatches(dcb.All(), m.log...)
}

// someFences returns fences to draw from: mostly none, then a current and an outdated one.
func (p *probe) someFences(m *model) []dcb.Fence {
	fences := make([]dcb.Fence, 12)
	if _, elects := dcb.As[leader.Elector](p.store); !elects {
		return fences
	}
	earlier := p.acquire(p.name("lease"), "a")
	earlier.Release()
	current := p.acquire(p.name("lease"), "b").Fence()
	m.tokens[current.Lease] = current.Token
	return slices.Concat(fences, []dcb.Fence{earlier.Fence(), current, current, current})
}

// follow carries out a call to Append, and says where the store's answer differs.
func (m *model) follow(requests []dcb.AppendRequest, results []dcb.Result, failure error) error {
	if len(results) > len(requests) || (failure == nil) != (len(results) == len(requests)) {
		return errors.Join(fmt.Errorf("%d results for %d requests do not fit the error", len(results), len(requests)), failure)
	}
	for i, request := range requests[:min(len(results)+1, len(requests))] {
		first, want := m.judge(request)
		var err error
		switch {
		case i == len(results) && want == nil:
			err = fmt.Errorf("it should succeed: %w", failure)
		case i == len(results) && errors.Is(failure, want):
			return nil
		case i == len(results):
			err = fmt.Errorf("got %w, want %w", failure, want)
		case want != nil:
			err = fmt.Errorf("it succeeded, want %w", want)
		case first.Duplicate:
			err = checkRepeat(results[i], first)
		default:
			err = checkStored(request, results[i], m.head())
		}
		if err != nil {
			return fmt.Errorf("request %d of %d (key %q, condition %+v, move %+v, fence %+v): %w",
				i+1, len(requests), request.Key, request.Condition, request.Bookmark, request.Fence, err)
		}
		m.commit(request, results[i])
	}
	return nil
}
