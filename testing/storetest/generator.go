package storetest

import (
	"fmt"
	"math/rand/v2"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

// A generator draws requests from so few names that they often meet.
type generator struct {
	*rand.Rand
	streams, types []string
	tags           []dcb.Tag
}

func newGenerator(seed uint64) generator {
	return generator{
		Rand:    rand.New(rand.NewPCG(seed, 0)),
		streams: []string{"", "", "", dcb.DomainStream, "billing"},
		types:   []string{"Opened", "opened", "Open_d", "Closed", "支払"},
		tags: []dcb.Tag{
			"a:1", "a:10", "A:1", "a:%", "b:it's", "plain",
			dcb.Actor.Tag("ann"), dcb.Channel.Tag("ann"), dcb.Correlation.Tag("1"),
		},
	}
}

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// some returns up to most different choices, in any order.
func some[T any](g generator, most int, choices []T) []T {
	var chosen []T
	for _, i := range g.Perm(len(choices))[:g.IntN(most+1)] {
		chosen = append(chosen, choices[i])
	}
	return chosen
}

// position favours the start and the end of the log, where the edges are.
func (g generator) position(head dcb.Position) dcb.Position {
	anywhere := dcb.Position(g.Int64N(int64(head) + 1))
	return pick(g, 0, anywhere, anywhere, max(head-dcb.Position(g.IntN(6)), 0), head)
}

func (g generator) events(count int) []dcb.Record {
	records := make([]dcb.Record, count)
	for i := range records {
		records[i] = event(pick(g, g.types...), some(g, 5, g.tags)...)
		records[i].Stream, records[i].Version = pick(g, g.streams...), g.IntN(3)
		records[i].Data = fmt.Appendf(nil, `{"n":%d}`, g.Uint32())
	}
	return records
}

func (g generator) query() dcb.Query {
	query := make(dcb.Query, 1+g.IntN(3))
	for i := range query {
		item := dcb.QueryItem{Stream: pick(g, g.streams...), Types: some(g, 3, g.types), Tags: some(g, 3, g.tags)}
		switch {
		case item.Stream == "" && len(item.Types)+len(item.Tags) == 0:
			item.All = true
		case g.oneIn(15):
			item.Types = append(item.Types, "NeverStored")
		case g.oneIn(14):
			item.Tags = append(item.Tags, "never:stored")
		}
		query[i] = item
	}
	return query
}

func (g generator) read(head dcb.Position) dcb.ReadRequest {
	return dcb.ReadRequest{
		Query: g.query(), Backward: g.oneIn(2), Limit: pick(g, 0, 0, 1, 2, 7, 1000),
		After: pick(g, 0, g.position(head+2)), UpTo: pick(g, 0, g.position(head+2)),
	}
}

func (g generator) key() (string, idempotency.Fingerprint) {
	return fmt.Sprint("key-", g.IntN(60)), pick[idempotency.Fingerprint](g, "", "a", "a", "b")
}

// chain returns the requests of one call. Most of their parts fit the model as
// it stands, so that later checks and later requests are reached.
func (g generator) chain(m *model, fences []dcb.Fence) []dcb.AppendRequest {
	requests := make([]dcb.AppendRequest, pick(g, 1, 1, 2, 3, 5))
	for i := range requests {
		request := &requests[i]
		request.Events, request.Fence = g.events(pick(g, 0, 1, 1, 2, 6)), pick(g, fences...)
		if g.oneIn(2) {
			request.Key, request.Fingerprint = g.key()
		}
		if g.oneIn(2) {
			request.Condition = unless(g.query(), pick(g, m.head(), g.position(m.head())))
			if i == 0 && g.oneIn(10) {
				request.Condition.After = m.head() + 1
			}
		}
		if g.oneIn(3) {
			name := pick(g, "one", "two", "three")
			request.Bookmark = move(name, m.bookmark(name), g.position(m.head()))
			if g.oneIn(6) {
				request.Bookmark.From = g.position(m.head()) - 1
			}
		}
	}
	return requests
}
