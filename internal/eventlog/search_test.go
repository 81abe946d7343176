package eventlog

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mattn/go-sqlite3"

	"github.com/duly-go/duly/dcb"
)

// history has entities of five events, tags and types both common and rare, and
// two common tags that never meet. What is rare does not grow with its size.
func history(size int) []dcb.Record {
	events := make([]dcb.Record, size)
	for i := range events {
		tags := []dcb.Tag{"bank:1", accountTag(i % (size / 5)), dcb.Tag(fmt.Sprint("side:", i%2)), "x-actor:teller"}
		events[i] = recordOf(fmt.Sprint("Common", i%7), tags...)
		if i%(size/50) == 0 {
			events[i].Tags = append(events[i].Tags, "flag:rare")
		}
		if i%(size/10) == 1 {
			events[i].Type, events[i].Stream = "Rare", "audit"
		}
	}
	return events
}

func accountTag(n int) dcb.Tag { return dcb.Tag(fmt.Sprint("account:", n)) }

type shape struct {
	name  string
	query dcb.Query
	limit int
	// overhead is the work allowed beside that for each event returned.
	overhead int
}

func shapes() []shape {
	tagged := func(tags ...dcb.Tag) dcb.QueryItem { return dcb.QueryItem{Tags: tags} }
	var accounts dcb.Query
	for i := range dcb.MaxQueryItems {
		accounts = append(accounts, tagged(accountTag(i)))
	}
	return []shape{
		{"entity", dcb.Query{{Types: []string{"Common1", "Common2", "Rare"}, Tags: []dcb.Tag{accountTag(1)}}}, 0, 30},
		{"common tag, rare type", dcb.Query{{Types: []string{"Rare"}, Tags: []dcb.Tag{"bank:1"}}}, 0, 30},
		{"common tag, entity", dcb.Query{tagged("bank:1", accountTag(3))}, 0, 60},
		{"common tag, rare tag", dcb.Query{tagged("bank:1", "flag:rare")}, 0, 1000},
		{"rare tag", dcb.Query{tagged("flag:rare")}, 0, 100},
		{"common tag", dcb.Query{tagged("side:0")}, 0, 100},
		{"rare type", dcb.Query{{Types: []string{"Rare"}}}, 0, 30},
		{"rare stream", dcb.Query{{Stream: "audit"}}, 0, 30},
		{"several types", dcb.Query{{Types: []string{"Common1", "Common4", "Rare"}}}, 0, 100},
		{"everything", dcb.All(), 0, 30},
		{"one of a common tag", dcb.Query{tagged("bank:1")}, 1, 150},
		{"one of a type", dcb.Query{{Types: []string{"Common3"}}}, 1, 30},
		{"unknown tag", dcb.Query{tagged("bank:1", "none")}, 0, 60},
		{"unknown type", dcb.Query{{Types: []string{"None"}, Tags: []dcb.Tag{"bank:1"}}}, 0, 10},
		{"many items", accounts, 0, 30_000},
		{"dense beside barren", dcb.Query{{Types: []string{"Common1", "Common2", "Common3"}}, tagged("side:0", "side:1")}, 0, 20_000},
	}
}

func TestQueriesCostWhatTheyReturn(t *testing.T) {
	const size, perEvent = 20_000, 4
	l := openFresh(t)
	store(t, l, history(size)...)
	work := meter(t, l)
	for _, s := range shapes() {
		for _, backward := range []bool{false, true} {
			returned := len(readWhole(t, l, dcb.ReadRequest{Query: s.query, Limit: s.limit, Backward: backward}))
			if spent := work.take(); spent == 0 || spent > perEvent*returned+s.overhead {
				t.Errorf("%s, backward %v: %d statements and rows for %d events", s.name, backward, spent, returned)
			}
		}
	}

	check := func(condition dcb.Condition, want error, allowed int) {
		t.Helper()
		_, err := l.Append(t.Context(), dcb.AppendRequest{Condition: &condition})
		if spent := work.take(); !errors.Is(err, want) || spent > allowed {
			t.Errorf("condition after %d: %v at a cost of %d, want %v at up to %d", condition.After, err, spent, want, allowed)
		}
	}
	const emptyTransaction = 6
	rare := dcb.Query{{Types: []string{"Rare"}, Tags: []dcb.Tag{"bank:1"}}}
	check(dcb.Condition{Query: rare, After: size - 100}, nil, emptyTransaction)
	check(dcb.Condition{Query: rare, After: size - 1500}, nil, 20)
	check(dcb.Condition{Query: rare}, dcb.ErrConflict, 20)
	check(dcb.Condition{Query: dcb.Query{{Tags: []dcb.Tag{"bank:1", "none"}}}}, nil, 60)
	check(dcb.Condition{Query: dcb.Query{{Tags: []dcb.Tag{"bank:1"}}}}, dcb.ErrConflict, 150)
}

func TestNoStatementScansOrSorts(t *testing.T) {
	l := openFresh(t)
	store(t, l, history(500)...)
	for _, s := range shapes() {
		readWhole(t, l, dcb.ReadRequest{Query: s.query})
		readWhole(t, l, dcb.ReadRequest{Query: s.query, Backward: true})
	}
	_, err := l.Append(t.Context(), dcb.AppendRequest{
		Events: []dcb.Record{{Envelope: dcb.Envelope{ID: "01ARZ3NDEKTSV4RRFFQ69G5FAV", Type: "A"}, Data: []byte("0")}},
		Key:    "key", Bookmark: &dcb.BookmarkMove{Name: "b", From: dcb.NoBookmark},
	}, dcb.AppendRequest{Fence: dcb.Fence{Lease: "l"}})
	wantFailure(t, err, dcb.ErrFenced, "")
	_, err = l.Head(t.Context())
	succeed(t, err)

	explainer, checked := outsider(t, l.Path()), 0
	for _, c := range append(l.readers.idle, l.writer.conn) {
		for sql := range c.statements {
			if !strings.HasPrefix(sql, "SELECT") || strings.Contains(sql, "sqlite_schema") {
				continue
			}
			checked++
			succeed(t, explainer.Query("EXPLAIN QUERY PLAN "+sql, func(r Row) bool {
				step := r.Text(3)
				scans := strings.HasPrefix(step, "SCAN") && !strings.HasPrefix(step, "SCAN wanted") && step != "SCAN CONSTANT ROW"
				ignoresRange := strings.Contains(sql, "BETWEEN") && !strings.Contains(step, ">? AND")
				if scans || ignoresRange || strings.Contains(step, "TEMP B-TREE") {
					t.Errorf("%s\n\t%s", sql, step)
				}
				return true
			}, make([]driver.Value, strings.Count(sql, "?"))...))
		}
	}
	if checked < 15 {
		t.Errorf("only %d statements were checked", checked)
	}
}

func TestStatementsAreCompiledOnce(t *testing.T) {
	l := openFresh(t)
	store(t, l, history(500)...)
	work := func() {
		for _, s := range shapes() {
			readWhole(t, l, dcb.ReadRequest{Query: s.query})
			readWhole(t, l, dcb.ReadRequest{Query: s.query, Backward: true})
		}
		head, err := l.Head(t.Context())
		succeed(t, err)
		succeed(t, command(t.Context(), l, int(head), "account:1"))
	}
	work()
	var compiled atomic.Int64
	l.writer.mu.Lock()
	for _, c := range append(l.readers.idle, l.writer.conn) {
		// SQLite asks the authorizer only while it compiles.
		c.driver.(*sqlite3.SQLiteConn).RegisterAuthorizer(func(int, string, string, string) int {
			compiled.Add(1)
			return 0 // allowed
		})
	}
	l.writer.mu.Unlock()
	work()
	first := compiled.Swap(0)
	work()
	if again := compiled.Load(); first == 0 || again != 0 {
		t.Fatalf("the authorizer was asked %d times at first, and %d times for the same work again", first, again)
	}
}

// The history is long and skewed enough to take every path of the planner.
func TestSearchAgreesWithMatching(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	skewed := func(n int) int { return random.IntN(random.IntN(random.IntN(n)+1) + 1) }
	typeName := func() string { return fmt.Sprint("T", skewed(40)) }
	stream := func() string { return []string{"", "", "domain", "other"}[random.IntN(4)] }
	someTags := func(most int) (tags []dcb.Tag) {
		for range random.IntN(most + 1) {
			tags = append(tags, dcb.Tag(fmt.Sprint([]string{"a:", "a:", "x-actor:"}[random.IntN(3)], skewed(30))))
		}
		return tags
	}
	events := make([]dcb.Record, 1500)
	for i := range events {
		events[i] = recordOf(typeName(), someTags(5)...)
		events[i].Stream = stream()
	}
	l := openFresh(t)
	store(t, l, events...)
	all := readWhole(t, l, dcb.ReadRequest{Query: dcb.All()})

	for range 400 {
		request := dcb.ReadRequest{Backward: random.IntN(2) == 0, Limit: skewed(4) * skewed(200), After: dcb.Position(skewed(1600))}
		request.UpTo = dcb.Position(random.IntN(2) * random.IntN(1600))
		for range 1 + skewed(8) {
			item := dcb.QueryItem{Stream: stream(), Tags: someTags(3)}
			for range skewed(4) * random.IntN(20) {
				item.Types = append(item.Types, typeName())
			}
			item.All = item.Stream == "" && len(item.Tags)+len(item.Types) == 0
			request.Query = append(request.Query, item)
		}
		want := slices.DeleteFunc(slices.Clone(all), func(r dcb.Record) bool {
			return r.Position <= request.After || request.UpTo > 0 && r.Position > request.UpTo || !request.Query.Matches(r.Envelope)
		})
		if request.Backward {
			slices.Reverse(want)
		}
		if request.Limit > 0 {
			want = want[:min(len(want), request.Limit)]
		}
		got := readWhole(t, l, request)
		if !slices.EqualFunc(got, want, func(a, b dcb.Record) bool { return a.ID == b.ID }) {
			t.Fatalf("%+v gives %d events, want %d", request, len(got), len(want))
		}
	}
}

func TestPagesAreBoundedInBytes(t *testing.T) {
	l := openFresh(t)
	store(t, l, slices.Repeat([]dcb.Record{bulky("Large", 1<<20)}, 5)...)
	page, err := l.Read(t.Context(), dcb.ReadRequest{Query: dcb.All()})
	if len(page.Records) != 4 || !page.More {
		t.Fatalf("got %d records, More %v, error %v", len(page.Records), page.More, err)
	}
}
