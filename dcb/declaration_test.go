package dcb_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
)

type (
	declared struct{}

	withHiddenField struct {
		declared
		Lines []struct{ sku string }
	}
	withStringTags   struct{ declared }
	withValueUpcast  struct{ declared }
	withQuotedNumber struct {
		declared
		Amount json.Number `json:",string"`
	}
	withFineFields struct {
		declared
		At    time.Time
		Next  *withFineFields
		cache int `json:"-"`
	}
)

func (declared) EventType() string               { return "Declared" }
func (withStringTags) Tags() []string            { return nil }
func (withValueUpcast) Upcast(int, []byte) error { return nil }

func TestATypeThatWouldBeStoredWrongIsRefused(t *testing.T) {
	for want, event := range map[string]dcb.Payload{
		"without the unexported field sku": withHiddenField{Lines: []struct{ sku string }{{"a"}}},
		"unexported field sku of":          &withHiddenField{},
		"is not Tags() []dcb.Tag":          withStringTags{},
		"the receiver *withValueUpcast":    withValueUpcast{},
		`",string" on field Amount`:        withQuotedNumber{},
	} {
		for range 2 { // the second answer is cached
			if _, err := dcb.Encode(event); !errors.Is(err, dcb.ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("Encode(%T) = %v, want %q", event, err, want)
			}
		}
	}
	if _, err := dcb.NewFold(dcb.On(func(*int, dcb.Event[withHiddenField]) {})).Query(); err == nil {
		t.Error("a fold took a type with an unexported field")
	}
	if _, err := dcb.Encode(withFineFields{cache: 1}); err != nil {
		t.Error(err)
	}
}
