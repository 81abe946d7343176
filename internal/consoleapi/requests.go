package consoleapi

import (
	"encoding/json"
	"maps"
	"math"
	"net/url"
	"strconv"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// MaxEventsPerPage limits the Limit of an [EventsRequest].
const MaxEventsPerPage = 1000

// An EventsRequest asks for an [EventsPage]. An empty Query selects every
// event, and a Limit of 0 means 100.
type EventsRequest struct {
	dcb.ReadRequest
	// ID keeps only the event that has it.
	ID dcb.EventID
	// Wait holds the request for a few seconds while no event stands after After.
	Wait bool
}

// Values returns the request as the parameters of a URL.
func (r EventsRequest) Values() url.Values {
	values := url.Values{
		"after": {strconv.FormatInt(int64(r.After), 10)}, "upTo": {strconv.FormatInt(int64(r.UpTo), 10)},
		"limit": {strconv.Itoa(r.Limit)}, "backward": {strconv.FormatBool(r.Backward)}, "wait": {strconv.FormatBool(r.Wait)},
	}
	maps.DeleteFunc(values, func(_ string, value []string) bool { return value[0] == "0" || value[0] == "false" })
	if len(r.Query) > 0 {
		query, _ := json.Marshal(r.Query) // it holds only strings and booleans
		values.Set("query", string(query))
	}
	if r.ID != "" {
		values.Set("id", string(r.ID))
	}
	return values
}

// Beyond returns the request for what follows page. When page.More is false,
// that is of use only to follow the log forward.
func (r EventsRequest) Beyond(page EventsPage) EventsRequest {
	if r.Backward {
		r.UpTo = page.Next
	} else {
		r.After = page.Next
	}
	return r
}

// ParseEventsRequest reads and checks the parameters of [RouteEvents].
func ParseEventsRequest(rawQuery string) (EventsRequest, error) {
	p := parseParams(rawQuery, "type", "tag", "stream", "query", "id", "after", "upTo", "backward", "limit", "wait")
	r := EventsRequest{
		ReadRequest: dcb.ReadRequest{
			Query:    p.query(),
			After:    dcb.Position(p.number("after", math.MaxInt64)),
			UpTo:     dcb.Position(p.number("upTo", math.MaxInt64)),
			Backward: p.flag("backward"),
			Limit:    int(p.number("limit", MaxEventsPerPage)),
		},
		Wait: p.flag("wait"),
	}
	if text := p.text("id"); text != "" {
		id, err := ulid.ParseStrict(text)
		if err != nil {
			p.fail("%.40q is not an event id, which has 26 letters and digits", text)
		}
		r.ID = dcb.EventID(id.String())
	}
	if r.Wait && (r.Backward || r.UpTo != 0) {
		p.fail("wait follows the end of the log: leave out backward and upTo")
	}
	if p.err != nil {
		return EventsRequest{}, p.err
	}
	return r, r.Validate()
}

func (p *params) query() dcb.Query {
	item := dcb.QueryItem{Stream: p.text("stream"), Types: p.values["type"]}
	for _, tag := range p.values["tag"] {
		item.Tags = append(item.Tags, dcb.Tag(tag))
	}
	item.All = item.Stream == "" && len(item.Types) == 0 && len(item.Tags) == 0
	if !p.values.Has("query") {
		return dcb.Query{item}
	}
	if !item.All {
		p.fail("give either query, or type, tag and stream")
	}
	query, err := DecodeStrictly[dcb.Query]([]byte(p.text("query")))
	if err != nil {
		p.fail(`the query cannot be read (%.200v): write it as [{"types":["…"],"tags":["…"]}]`, err)
	}
	return query
}

// ItemsValues returns a request for [RouteItems] as the parameters of a URL.
func ItemsValues(r ops.ItemsRequest) url.Values {
	return url.Values{"processor": {r.Processor}, "status": {r.Status}, "cursor": {r.Cursor}, "limit": {strconv.Itoa(r.Limit)}}
}

// ParseItemsRequest reads and checks the parameters of [RouteItems].
func ParseItemsRequest(rawQuery string) (ops.ItemsRequest, error) {
	p := parseParams(rawQuery, "processor", "status", "cursor", "limit")
	r := ops.ItemsRequest{
		Processor: p.required("processor"), Status: p.text("status"), Cursor: p.text("cursor"),
		Limit: int(p.number("limit", ops.MaxItemsPerPage)),
	}
	return r, p.err
}

// ParseFlowRequest returns the correlation id in the parameters of [RouteFlow].
func ParseFlowRequest(rawQuery string) (string, error) {
	p := parseParams(rawQuery, "id")
	id := p.required("id")
	return id, p.err
}
