package dcb_test

import (
	"fmt"
	"testing"

	"github.com/duly-go/duly/dcb"
)

type wrappingStore struct{ dcb.Store }

func (s wrappingStore) Unwrap() dcb.Store { return s.Store }

type namedStore struct {
	wrappingStore
	name string
}

func (s namedStore) String() string { return s.name }

func TestAsFindsTheOutermostMatch(t *testing.T) {
	backend := namedStore{name: "backend"}
	for name, c := range map[string]struct {
		store dcb.Store
		want  string
	}{
		"itself":           {backend, "backend"},
		"wrapped twice":    {wrappingStore{wrappingStore{backend}}, "backend"},
		"overridden":       {wrappingStore{namedStore{wrappingStore{backend}, "wrapper"}}, "wrapper"},
		"without Unwrap":   {struct{ dcb.Store }{backend}, ""},
		"wrapping nothing": {wrappingStore{}, ""},
		"nil":              {nil, ""},
	} {
		found, ok := dcb.As[fmt.Stringer](c.store)
		if ok != (c.want != "") || ok && found.String() != c.want {
			t.Errorf("%s: found %v (%t), want %q", name, found, ok, c.want)
		}
	}
}
