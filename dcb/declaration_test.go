package dcb_test

import (
	"encoding/json"
	"errors"
	"math/big"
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
	withEmbeddedTime struct {
		declared
		time.Time
		Order string
	}
	withNumbersInAMap struct {
		declared
		Amounts map[string]struct{ Net big.Int }
	}
	withOneNameTwice struct {
		withBigNumbers
		Net int
	}
	withBigNumbers struct {
		declared
		Net   big.Int
		Parts map[string][]big.Int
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
		"embeds time.Time":                 withEmbeddedTime{},
		"use *big.Int there":               withNumbersInAMap{},
		`JSON calls "Net"`:                 withOneNameTwice{},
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

func TestAFieldThatEncodesThroughItsPointerIsStoredWhole(t *testing.T) {
	event := withBigNumbers{Net: *big.NewInt(500), Parts: map[string][]big.Int{"a": {*big.NewInt(7)}}}
	for _, payload := range []dcb.Payload{event, &event} {
		if record, err := dcb.Encode(payload); err != nil || string(record.Data) != `{"Net":500,"Parts":{"a":[7]}}` {
			t.Errorf("Encode(%T) = %s, %v", payload, record.Data, err)
		}
	}
}
