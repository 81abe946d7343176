package storetest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
)

// checkStored says how result differs from storing request in a log that ends at head.
func checkStored(request dcb.AppendRequest, result dcb.Result, head dcb.Position) error {
	if result.Duplicate {
		return errors.New("a new request was answered as a duplicate")
	}
	if len(result.Events) != len(request.Events) {
		return fmt.Errorf("the result has %d events, want %d", len(result.Events), len(request.Events))
	}
	for i, got := range result.Events {
		if got.Position <= head {
			return fmt.Errorf("position %d does not stand after %d", got.Position, head)
		}
		head = got.Position
		if _, err := ulid.ParseStrict(string(got.ID)); err != nil || got.Time.IsZero() {
			return fmt.Errorf("event %s lacks a ULID or a time", describe(got))
		}
		if want := storedForm(request, i, got.Envelope); !sameRecord(got, want) {
			return fmt.Errorf("got event %s, want %s", describe(got), describe(want))
		}
	}
	if result.Position != head {
		return fmt.Errorf("the result's position is %d, want %d", result.Position, head)
	}
	return nil
}

// storedForm is the request's i-th event, with what a store may choose taken from made.
func storedForm(request dcb.AppendRequest, i int, made dcb.Envelope) dcb.Record {
	record := request.Events[i]
	record.Position = made.Position
	record.ID = cmp.Or(record.ID, made.ID)
	record.Time = cmp.Or(record.Time, made.Time)
	record.Stream = cmp.Or(record.Stream, dcb.DomainStream)
	record.Version = cmp.Or(record.Version, 1)
	record.Key = request.Key
	if request.Key != "" && len(request.Events) > 1 {
		record.Key = fmt.Sprintf("%s/%d", request.Key, i+1)
	}
	return record
}

// checkRepeat says how got differs from first, marked duplicate.
func checkRepeat(got, first dcb.Result) error {
	if !got.Duplicate || got.Position != first.Position {
		return fmt.Errorf("got position %d and duplicate %t, want %d and true", got.Position, got.Duplicate, first.Position)
	}
	return sameRecords(got.Events, first.Events)
}

func isZero(result dcb.Result) bool {
	return !result.Duplicate && result.Position == 0 && len(result.Events) == 0
}

func sameRecords(got, want []dcb.Record) error {
	for i := range min(len(got), len(want)) {
		if !sameRecord(got[i], want[i]) {
			return fmt.Errorf("event %d of %d is %s, want %s of %d", i+1, len(got), describe(got[i]), describe(want[i]), len(want))
		}
	}
	switch {
	case len(got) > len(want):
		return fmt.Errorf("got %d events, want %d; the first extra is %s", len(got), len(want), describe(got[len(want)]))
	case len(got) < len(want):
		return fmt.Errorf("got %d events, want %d; the first missing is %s", len(got), len(want), describe(want[len(got)]))
	}
	return nil
}

func sameRecord(a, b dcb.Record) bool {
	return a.Position == b.Position && a.ID == b.ID && a.Time.Equal(b.Time) && a.Stream == b.Stream && a.Type == b.Type &&
		a.Version == b.Version && a.Key == b.Key && slices.Equal(a.Tags, b.Tags) && bytes.Equal(a.Data, b.Data)
}

func describe(r dcb.Record) string {
	return fmt.Sprintf("{%d %s %s stream %.60q type %.60q version %d key %.60q tags %.60q data %.80q}",
		r.Position, r.ID, r.Time.UTC(), r.Stream, r.Type, r.Version, r.Key, r.Tags, []byte(r.Data))
}

func reversed(records []dcb.Record) []dcb.Record {
	records = slices.Clone(records)
	slices.Reverse(records)
	return records
}

// brief keeps a request at the limits from flooding a failure's message.
func brief[T any](value T) string { return fmt.Sprintf("%.400s", fmt.Sprintf("%+v", value)) }
