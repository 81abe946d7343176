package dcb_test

import (
	"slices"
	"testing"

	"github.com/duly-go/duly/dcb"
)

func TestReadAllCrossesPages(t *testing.T) {
	b := openBank(t)
	for range 4 {
		b.raise(Deposited{"a", 1})
	}
	for _, c := range []struct {
		request dcb.ReadRequest
		want    []dcb.Position
	}{
		{dcb.ReadRequest{}, []dcb.Position{1, 2, 3, 4}},
		{dcb.ReadRequest{Backward: true}, []dcb.Position{4, 3, 2, 1}},
		{dcb.ReadRequest{After: 1, Limit: 2}, []dcb.Position{2, 3}},
		{dcb.ReadRequest{After: 1, UpTo: 3, Backward: true, Limit: 9}, []dcb.Position{3, 2}},
	} {
		c.request.Query = dcb.All()
		var got []dcb.Position
		for record, err := range dcb.ReadAll(t.Context(), b, c.request) {
			must(t, err)
			if got = append(got, record.Position); len(got) > 4 {
				break
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v gave %v, want %v", c.request, got, c.want)
		}
	}
}

func TestQueryMatches(t *testing.T) {
	event := dcb.Envelope{Stream: "s", Type: "T", Tags: []dcb.Tag{"a", "b"}}
	for want, queries := range map[bool][]dcb.Query{
		true:  {dcb.All(), {{Stream: "s", Types: []string{"U", "T"}, Tags: []dcb.Tag{"b", "a"}}}, {{Stream: "x"}, {Tags: []dcb.Tag{"a"}}}},
		false: {nil, {{}}, {{Stream: "x", Types: []string{"T"}}}, {{Types: []string{"t"}}}, {{Tags: []dcb.Tag{"a", "c"}}}},
	} {
		for _, query := range queries {
			if query.Matches(event) != want {
				t.Errorf("%+v: want %t", query, want)
			}
		}
	}
}
