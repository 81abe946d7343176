package dcb_test

import (
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
)

// The limits themselves are checked against a real store, by package storetest.
func TestValidationNamesTheCauseBriefly(t *testing.T) {
	for mentions, spoil := range map[string]func(*dcb.AppendRequest){
		`event "Deposited": tag "account:" has an empty entity id`: func(r *dcb.AppendRequest) { r.Events[0].Tags[0] = Account.Tag("") },

		"shorten or hash it":        func(r *dcb.AppendRequest) { r.Events[0].Type = strings.Repeat("x", 1<<16) },
		`"a\x00" holds a NUL`:       func(r *dcb.AppendRequest) { r.Key = "a\x00" },
		"ULID in upper case":        func(r *dcb.AppendRequest) { r.Events[0].ID = "01arz3ndektsv4rrffq69g5fav" },
		"versions count from 1":     func(r *dcb.AppendRequest) { r.Events[0].Version = -1 },
		"outside the years":         func(r *dcb.AppendRequest) { r.Events[0].Time = noon.AddDate(500, 0, 0) },
		"not valid JSON in UTF-8":   func(r *dcb.AppendRequest) { r.Events[0].Data = []byte("\"\xff\"") },
		"lease name cannot be":      func(r *dcb.AppendRequest) { r.Fence.Token = 1 },
		"cannot move from -2":       func(r *dcb.AppendRequest) { r.Bookmark = &dcb.BookmarkMove{Name: "b", From: -2} },
		"query item 2: it names no": func(r *dcb.AppendRequest) { r.Condition.Query = append(dcb.All(), dcb.QueryItem{}) },
		"choose one":                func(r *dcb.AppendRequest) { r.Condition.Query[0].Stream = "s" },
	} {
		record, err := dcb.Encode(Deposited{"a", 1})
		must(t, err)
		request := dcb.AppendRequest{Events: []dcb.Record{record}, Condition: &dcb.Condition{Query: dcb.All()}}
		must(t, dcb.ValidateAppend(request))
		spoil(&request)
		err = dcb.ValidateAppend(request)
		wantError(t, err, dcb.ErrInvalid, mentions)
		if err != nil && len(err.Error()) > 300 {
			t.Errorf("the error on %q has %d bytes", mentions, len(err.Error()))
		}
	}
}
