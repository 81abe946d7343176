package consoleapi_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/ops"
)

func TestFiltersMakeOneQueryItem(t *testing.T) {
	got, err := consoleapi.ParseEventsRequest("type=A&type=B&tag=n:1&tag=%E5%90%8D:a+b&stream=mail" +
		"&after=3&upTo=9&limit=5&backward=true&id=01kjp8q0a0m3v7t2x9rz4b6c5d")
	want := consoleapi.EventsRequest{ID: "01KJP8Q0A0M3V7T2X9RZ4B6C5D", ReadRequest: dcb.ReadRequest{
		Query: dcb.Query{{Stream: "mail", Types: []string{"A", "B"}, Tags: []dcb.Tag{"n:1", "名:a b"}}},
		After: 3, UpTo: 9, Limit: 5, Backward: true,
	}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestABadEventsRequestNamesTheCause(t *testing.T) {
	for rawQuery, mention := range map[string]string{
		"types=A":                       `no parameter "types"`,
		"tag=%zz":                       "percent-encode",
		"tag=%ff":                       "UTF-8",
		"tag=account:":                  "empty entity id",
		"type=":                         "cannot be empty",
		"after=-1":                      "whole number",
		"after=1&after=2":               "once",
		"upTo=99999999999999999999":     "whole number",
		"limit=1001":                    "1000",
		"backward=yes":                  "true or false",
		"id=17":                         "not an event id",
		"wait=true&backward=true":       "leave out",
		"query=":                        "empty",
		"query=[]":                      "empty",
		"query=[{}]":                    "no stream, type or tag",
		`query=[{"type":"A"}]`:          `unknown field "type"`,
		`query=[{"all":true}]]`:         "more text",
		`query=[{"all":true}]&stream=s`: "either",
	} {
		if _, err := consoleapi.ParseEventsRequest(rawQuery); !errors.Is(err, dcb.ErrInvalid) || !strings.Contains(err.Error(), mention) {
			t.Errorf("%s: got %v, want %q", rawQuery, err, mention)
		}
	}
}

func TestAnErrorKeepsItsKindOverTheWire(t *testing.T) {
	for cause, want := range map[error]error{
		dcb.Reject("no"): dcb.ErrRejected, dcb.ErrInvalid: dcb.ErrInvalid, ops.ErrUnknownProcessor: ops.ErrUnknownProcessor,
		dcb.ErrClosed: dcb.ErrUnavailable, context.DeadlineExceeded: dcb.ErrUnavailable, errors.New("other"): nil,
		fmt.Errorf("%w: %w", dcb.ErrOutcomeUnknown, context.DeadlineExceeded): dcb.ErrOutcomeUnknown,
	} {
		encoded, _ := json.Marshal(consoleapi.ErrorOf(cause))
		got, err := consoleapi.DecodeStrictly[consoleapi.Error](encoded)
		if err != nil || !errors.Is(got.Unwrap(), want) || !strings.Contains(got.Message, cause.Error()) {
			t.Errorf("%v arrives as %s (%v)", cause, encoded, err)
		}
	}
}

// roundTrips checks that a parser refuses as invalid, or accepts what means the same when it is sent again.
func roundTrips[T any](t *testing.T, input string, parse func(string) (T, error), encode func(T) string) {
	first, err := parse(input)
	if err != nil {
		if !errors.Is(err, dcb.ErrInvalid) {
			t.Fatalf("refused with %v", err)
		}
		return
	}
	second, err := parse(encode(first))
	if diff := cmp.Diff(first, second, cmpopts.EquateEmpty()); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func FuzzParseEventsRequest(f *testing.F) {
	f.Add("type=A&tag=n:1&stream=s&after=1&upTo=9&limit=5&backward=true")
	f.Add(`query=[{"types":["A"],"tags":[]},{"all":true}]&wait=true`)
	f.Add("id=01kjp8q0a0m3v7t2x9rz4b6c5d")
	f.Fuzz(func(t *testing.T, rawQuery string) {
		roundTrips(t, rawQuery, consoleapi.ParseEventsRequest, func(r consoleapi.EventsRequest) string { return r.Values().Encode() })
	})
}

func FuzzParseItemsRequest(f *testing.F) {
	f.Add("processor=a%2Fb&status=due&cursor=100&limit=5")
	f.Fuzz(func(t *testing.T, rawQuery string) {
		roundTrips(t, rawQuery, consoleapi.ParseItemsRequest, func(r ops.ItemsRequest) string { return consoleapi.ItemsValues(r).Encode() })
	})
}

func FuzzDecodeStrictly(f *testing.F) {
	f.Add([]byte(`{"action":"skip","processor":"P","event":"E","reason":"é"} `))
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, err := consoleapi.DecodeStrictly[consoleapi.Instruction](body); err == nil && !json.Valid(body) {
			t.Fatal("it took what is not one JSON value")
		}
	})
}
