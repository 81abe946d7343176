package dulytest_test

import (
	"maps"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/readmodel"
	"github.com/duly-go/duly/testing/dulytest"
)

// shallow copies its outer map, and shares the inner ones.
type shallow struct{ cards map[string]map[string]bool }

func (s shallow) Clone() shallow { return shallow{maps.Clone(s.cards)} }

// wallets clones well, but a fold may still change a value in place.
type wallets struct {
	byAccount readmodel.Map[string, []string]
	issued    int
}

func (w wallets) Clone() wallets { return wallets{w.byAccount.Clone(), w.issued} }

func modelOf[S any](apply func(*S, CardIssued)) *readmodel.Publishing[S] {
	return readmodel.NewPublishing("Model", dcb.NewFold(dcb.On(func(s *S, e dcb.Event[CardIssued]) { apply(s, e.Data) })))
}

func TestAShallowCloneIsFound(t *testing.T) {
	model := modelOf(func(s *shallow, e CardIssued) {
		if s.cards == nil {
			s.cards = map[string]map[string]bool{e.Account: {}}
		}
		s.cards[e.Account][e.Card] = true
	})
	mustFail(t, "Given", func(t testing.TB) {
		dulytest.ReadModel(t, model).
			Given(issued1, CardIssued{"a1", "c2"})
	}, "already published", `"Card":"c2"`, `+ state.cards["a1"]["c2"] = true`, "Clone is too shallow")
}

func TestAChangeInsideASortedMapIsFound(t *testing.T) {
	model := modelOf(func(w *wallets, e CardIssued) {
		w.byAccount.Update(e.Account, func(newest *[]string) { *newest = append((*newest)[:0], e.Card) })
	})
	mustFail(t, "Given", func(t testing.TB) {
		dulytest.ReadModel(t, model).Given(issued1).
			Given(CardIssued{"a1", "c2"})
	}, `- state.byAccount["a1"][0] = "c1"`)
}

func TestASortedMapComparesByItsEntries(t *testing.T) {
	model := modelOf(func(w *wallets, e CardIssued) {
		w.byAccount.Set(e.Account, []string{e.Card})
		w.issued++
	})
	want := wallets{issued: 2}
	want.byAccount.Set("a2", []string{"c2"})
	want.byAccount.Set("a1", []string{"c1"})
	mustFail(t, "ThenState", func(t testing.TB) {
		dulytest.ReadModel(t, model).Given(issued1).ThenState(want)
	}, `- state.byAccount["a2"][0] = "c2"`, "+ state.issued = 1")
	dulytest.ReadModel(t, model).ThenState(wallets{}).Given(issued1, issued2).WhenRestarted().ThenState(want)
}

func TestARestartFindsAFoldThatDependsOnMoreThanItsEvents(t *testing.T) {
	var calls int
	mustFail(t, "WhenRestarted", func(t testing.TB) {
		dulytest.ReadModel(t, modelOf(func(n *int, _ CardIssued) { calls++; *n = calls })).Given(issued1).
			WhenRestarted()
	}, "another state after the restart", "- state = 1", "+ state = 2")
}

func TestAFoldThatFailsNamesItsEvent(t *testing.T) {
	mustFail(t, "Given", func(t testing.TB) {
		dulytest.ReadModel(t, modelOf(func(*int, CardIssued) { panic("oops") })).Given(issued1)
	}, `"CardIssued"`, "panic: oops")
}

type tangle struct {
	self  *tangle
	any   any
	when  map[struct{ A, B int }]time.Time
	empty map[string][]int
	call  func()
}

func (t tangle) Clone() tangle { return t }

func TestAnyStateCanBeCompared(t *testing.T) {
	build := func(zone *time.Location, key string) tangle {
		ring := &tangle{any: []any{1.5, nil}}
		ring.self = ring
		return tangle{
			self:  ring,
			when:  map[struct{ A, B int }]time.Time{{1, 2}: dulytest.Epoch().In(zone)},
			empty: map[string][]int{key: nil},
			call:  func() {},
		}
	}
	model := modelOf(func(s *tangle, _ CardIssued) { *s = build(time.UTC, "x") })
	mustFail(t, "ThenState", func(t testing.TB) {
		dulytest.ReadModel(t, model).Given(issued1).ThenState(build(time.UTC, "y"))
	}, `- state.empty["y"] = empty`)
	dulytest.ReadModel(t, model).Given(issued1, issued2).ThenState(build(time.FixedZone("east", 3600), "x"))
}
