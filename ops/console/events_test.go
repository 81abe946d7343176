package console_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/testsupport/apptest"
)

func record(eventType, data string, tags ...dcb.Tag) dcb.Record {
	return dcb.Record{Envelope: dcb.Envelope{Type: eventType, Tags: tags}, Data: json.RawMessage(data)}
}

func put(t testing.TB, store dcb.Store, records ...dcb.Record) (stored []dcb.Record) {
	t.Helper()
	for part := range slices.Chunk(records, 5000) {
		results, err := store.Append(t.Context(), dcb.AppendRequest{Events: part})
		apptest.Must(t, err)
		stored = append(stored, results[0].Events...)
	}
	return stored
}

func positions(records []dcb.Record) (list []dcb.Position) {
	for _, record := range records {
		list = append(list, record.Position)
	}
	return list
}

func (c client) allEvents(request consoleapi.EventsRequest) (found []dcb.Record) {
	for more := true; more; {
		page := c.events(request)
		found, request, more = append(found, page.Events...), request.Beyond(page), page.More
	}
	return found
}

func TestPagesAddUpToTheQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, records := rand.New(rand.NewPCG(1, 2)), make([]dcb.Record, 2000)
		for i := range records {
			records[i] = record(fmt.Sprint("T", random.IntN(3)), "{}",
				dcb.Tag(fmt.Sprint("n:", random.IntN(300))), dcb.Actor.Tag(fmt.Sprint(random.IntN(100))))
			records[i].Stream = []string{"domain", "mail"}[random.IntN(2)]
		}
		store := &apptest.Faulty{Backend: apptest.NewStore(t)}
		store.AfterRead = func(dcb.ReadRequest) error {
			time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
			return nil
		}
		records = put(t, store, records...)
		c := connect(t, apptest.Build(t, store, duly.Config{}).App, asReader)

		queries := []dcb.Query{
			dcb.All(), {{Types: []string{"T0", "T2"}, Stream: "mail"}}, {{Tags: []dcb.Tag{"x-actor:7"}}}, {{Types: []string{"none"}}},
			{{Tags: []dcb.Tag{"n:1"}}, {Types: []string{"T1"}, Tags: []dcb.Tag{"x-actor:8"}}},
		}
		for i := range 30 {
			request := consoleapi.EventsRequest{ReadRequest: dcb.ReadRequest{
				Query: queries[i%len(queries)], Backward: i%2 == 0, Limit: []int{0, 7, 1000}[i%3],
				After: dcb.Position(random.IntN(2) * random.IntN(2100)), UpTo: dcb.Position(random.IntN(2) * random.IntN(2100)),
			}}
			want := positions(slices.DeleteFunc(slices.Clone(records), func(r dcb.Record) bool {
				return !request.Query.Matches(r.Envelope) || r.Position <= request.After || request.UpTo > 0 && r.Position > request.UpTo
			}))
			if request.Backward {
				slices.Reverse(want)
			}
			found := c.allEvents(request)
			apptest.Same(t, request.Values().Encode(), positions(found), want...)
		}
		for _, wanted := range []dcb.Record{records[0], records[511], records[512], records[1999]} {
			for _, backward := range []bool{false, true} {
				found := c.allEvents(consoleapi.EventsRequest{ID: wanted.ID, ReadRequest: dcb.ReadRequest{Backward: backward}})
				apptest.Same(t, "by id", positions(found), wanted.Position)
			}
		}
	})
}

func TestAFilterWithoutAnIndexScansInShortSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &apptest.Faulty{Backend: apptest.NewStore(t)}
		store.AfterRead = func(read dcb.ReadRequest) error {
			time.Sleep(time.Duration(read.UpTo-read.After) * 50 * time.Microsecond)
			return nil
		}
		put(t, store, record("Rare", "{}", dcb.Actor.Tag("rare")))
		put(t, store, slices.Repeat([]dcb.Record{record("Common", "{}")}, 10_000)...)
		c := connect(t, apptest.Build(t, store, duly.Config{}).App, asReader)
		rare := dcb.Query{{Tags: []dcb.Tag{"x-actor:rare"}}}
		request := consoleapi.EventsRequest{ReadRequest: dcb.ReadRequest{Query: rare, Backward: true}}

		start := time.Now()
		if first := c.events(request); len(first.Events) > 0 || !first.More || time.Since(start) > 200*time.Millisecond {
			t.Errorf("after %s the first page is %+v", time.Since(start), first)
		}
		found := c.allEvents(request)
		apptest.Same(t, "found", positions(found), 1)
	})
}

func TestLargePayloadsShortenAPage(t *testing.T) {
	store := apptest.NewStore(t)
	big := record("Big", `"`+strings.Repeat("a", dcb.MaxPayloadBytes-2)+`"`, dcb.Correlation.Tag("f"))
	put(t, store, slices.Repeat([]dcb.Record{big}, 5)...)
	c := connect(t, apptest.Build(t, store, duly.Config{}).App, asReader)
	if page := c.events(consoleapi.EventsRequest{}); len(page.Events) != 4 || !page.More || page.Next != 4 {
		t.Errorf("got %d events, more %t, next %d", len(page.Events), page.More, page.Next)
	}
	if flow := answered[consoleapi.Flow](t, http.StatusOK, c.get(consoleapi.RouteFlow+"?id=f")); len(flow.Events) != 4 || !flow.Partial {
		t.Errorf("the flow has %d events, partial %t", len(flow.Events), flow.Partial)
	}
}

func TestFollowingWakesAtOnceAndEndsInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := apptest.NewStore(t)
		c, start := connect(t, apptest.Build(t, store, duly.Config{}).App, asReader), time.Now()
		time.AfterFunc(time.Second, func() { put(t, store, record("A", "{}")) })
		request := consoleapi.EventsRequest{Wait: true}
		page := c.events(request)
		apptest.Same(t, "woken by", positions(page.Events), 1)
		apptest.Equal(t, "woken after", time.Since(start), time.Second)

		page = c.events(request.Beyond(page))
		apptest.Same(t, "when idle", positions(page.Events))
		apptest.Equal(t, "next", page.Next, 1)
		apptest.Equal(t, "ended after", time.Since(start), 6*time.Second)
	})
}

func TestPayloadsKeepTheirBytes(t *testing.T) {
	const data = `{"z":9007199254740993,"a":1.10,"html":"<b>&","z":1e400}`
	store := apptest.NewStore(t)
	put(t, store, record("A", data))
	c := connect(t, apptest.Build(t, store, duly.Config{}).App, asReader)
	apptest.Equal(t, "data", string(c.events(consoleapi.EventsRequest{}).Events[0].Data), data)
	if body := c.get(consoleapi.RouteEvents + "?type=B").Body.String(); !strings.Contains(body, `"events":[]`) {
		t.Errorf("no match gives %s", body)
	}
}

func TestAFlowIsATreeOfCauses(t *testing.T) {
	store, flow := apptest.NewStore(t), dcb.Correlation.Tag("a/b c")
	add := func(eventType string, cause dcb.EventID) dcb.EventID {
		return put(t, store, record(eventType, "{}", flow, dcb.CausedBy.Tag(cause)))[0].ID
	}
	root := add("Root", put(t, store, record("OfAnotherFlow", "{}"))[0].ID)
	left, _ := add("Left", root), add("Right", root)
	add("UnderLeft", left)
	itself := record("CausedByItself", "{}", flow, dcb.CausedBy.Tag("01KJP8Q0A0M3V7T2X9RZ4B6C5D"))
	itself.ID = "01KJP8Q0A0M3V7T2X9RZ4B6C5D"
	put(t, store, itself)

	c := connect(t, apptest.Build(t, store, duly.Config{}).App, asReader)
	var drawn []string
	for _, event := range answered[consoleapi.Flow](t, http.StatusOK, c.get(consoleapi.RouteFlow+"?id=a%2Fb+c")).Events {
		drawn = append(drawn, strings.Repeat("-", event.Depth)+event.Type)
	}
	apptest.Same(t, "tree", drawn, "Root", "-Left", "--UnderLeft", "-Right", "CausedByItself")

	put(t, store, slices.Repeat([]dcb.Record{record("Many", "{}", flow)}, 996)...)
	long := answered[consoleapi.Flow](t, http.StatusOK, c.get(consoleapi.RouteFlow+"?id=a%2Fb+c"))
	if len(long.Events) != 1000 || !long.Partial {
		t.Errorf("a flow of 1,001 has %d events, partial %t", len(long.Events), long.Partial)
	}
}
