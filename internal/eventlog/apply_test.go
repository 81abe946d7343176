package eventlog

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/duly-go/duly/dcb"
)

func applyAll(t *testing.T, l *Log, chains ...Chain) (outcomes []string) {
	succeed(t, l.Write(t.Context(), func(tx *Tx) error {
		for _, chain := range chains {
			outcome, err := tx.Apply(chain)
			if err != nil {
				return err
			}
			outcomes = append(outcomes, fmt.Sprint(outcome))
		}
		return nil
	}))
	return outcomes
}

func TestOutcomesDoNotDependOnTransactionsOrRestarts(t *testing.T) {
	var chains []Chain
	for i := range 40 {
		tag := dcb.Tag(fmt.Sprint("seat:", i%7))
		request := requestOf(recordOf(fmt.Sprint("E", i%5), tag), recordOf("F"))
		request.Key = fmt.Sprint("key", i%30)
		request.Condition = &dcb.Condition{Query: dcb.Query{{Tags: []dcb.Tag{tag}}}, After: dcb.Position(i * 2 / 3)}
		move := &dcb.BookmarkMove{Name: "b", From: dcb.Position(i - 1), To: dcb.Position(i)}
		chain, err := Prepare(request, dcb.AppendRequest{Bookmark: move})
		succeed(t, err)
		chains = append(chains, chain)
	}
	together, apart := openFresh(t), openFresh(t)
	want := applyAll(t, together, chains...)
	var got []string
	for _, chain := range chains {
		succeed(t, apart.Close())
		apart = openAt(t, apart.Path(), Options{NoSync: true})
		got = append(got, applyAll(t, apart, chain)...)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("outcomes differ:\n%q\n%q", got, want)
	}
	all := dcb.ReadRequest{Query: dcb.All()}
	if records := readWhole(t, together, all); len(records) < 14 || !reflect.DeepEqual(records, readWhole(t, apart, all)) {
		t.Fatalf("the logs differ, or are too short at %d events", len(records))
	}
}

func TestEventIDsAreUnique(t *testing.T) {
	const low, high = "01ARZ3NDEKTSV4RRFFQ69G5FAV", "7ZZZZZZZZZZZZZZZZZZZZZZZZZ"
	withIDs := func(ids ...dcb.EventID) (request dcb.AppendRequest) {
		for _, id := range ids {
			event := recordOf("A")
			event.ID = id
			request.Events = append(request.Events, event)
		}
		return request
	}
	l := openFresh(t)
	_, err := l.Append(t.Context(), withIDs(high, low, high))
	wantFailure(t, err, dcb.ErrInvalid, "two events have the id "+high)
	results, err := l.Append(t.Context(), withIDs(high), withIDs(low), withIDs("", high))
	wantFailure(t, err, dcb.ErrInvalid, "already stored at position 1")
	if len(results) != 2 {
		t.Fatalf("got %d results before the repeated id, want 2", len(results))
	}
	_, err = l.Append(t.Context(), withIDs("", low))
	wantFailure(t, err, dcb.ErrInvalid, "already stored at position 2")
	wantTypes(t, l, dcb.All(), "A", "A")
}

func TestNothingRememberedOutlivesARollbackOrAnotherWriter(t *testing.T) {
	l := openFresh(t)
	other := openAt(t, l.Path(), Options{NoSync: true})
	ofType := func(name string) dcb.Query { return dcb.Query{{Types: []string{name}}} }
	appendUnless := func(name string) error {
		_, err := l.Append(t.Context(), dcb.AppendRequest{Condition: &dcb.Condition{Query: ofType(name), After: 1}})
		return err
	}
	store(t, l, recordOf("First"))
	wantTypes(t, l, ofType("Theirs"))

	chain, err := Prepare(requestOf(recordOf("Undone")))
	succeed(t, err)
	undo := errors.New("undo")
	wantFailure(t, l.Write(t.Context(), func(tx *Tx) error {
		_, err := tx.Apply(chain)
		return errors.Join(err, undo)
	}), undo, "")
	store(t, other, recordOf("Theirs")) // takes the position and the type id that were rolled back

	succeed(t, appendUnless("Undone"))
	wantFailure(t, appendUnless("Theirs"), dcb.ErrConflict, "")
	store(t, l, recordOf("Undone"))
	store(t, other, recordOf("Second"))
	wantFailure(t, appendUnless("Second"), dcb.ErrConflict, "")
	for _, reader := range []*Log{l, other} {
		wantTypes(t, reader, ofType("Theirs"), "Theirs")
		wantTypes(t, reader, ofType("Undone"), "Undone")
	}
}

func TestConditionsAgreeOnBothSidesOfTheTail(t *testing.T) {
	l := openFresh(t)
	events := make([]dcb.Record, tailLength+3)
	for i := range events {
		events[i] = recordOf("E", dcb.Tag(fmt.Sprint("n:", i+1)))
	}
	results, err := l.Append(t.Context(), requestOf(events...))
	succeed(t, err)
	for _, event := range results[0].Events {
		event.Tags[0] = "the caller's own"
	}
	for position := range dcb.Position(6) {
		query := dcb.Query{{Tags: []dcb.Tag{dcb.Tag(fmt.Sprint("n:", position+1))}}}
		_, err := l.Append(t.Context(), dcb.AppendRequest{Condition: &dcb.Condition{Query: query, After: position}})
		wantFailure(t, err, dcb.ErrConflict, "")
		_, err = l.Append(t.Context(), dcb.AppendRequest{Condition: &dcb.Condition{Query: query, After: position + 1}})
		succeed(t, err)
	}
}

func TestCommonTracingTagsAreQueryableButNotIndexed(t *testing.T) {
	l := openFresh(t)
	tags := []dcb.Tag{
		"x-actor:a", "x-channel:b", "x-command:c", "x-instance:d", "x-caused-by:e", "x-correlation-id:f",
		"x-actor", "own:g", "own:g",
	}
	store(t, l, recordOf("Plain"), recordOf("Traced", tags...))
	for _, tag := range tags {
		wantTypes(t, l, dcb.Query{{Tags: []dcb.Tag{tag}}}, "Traced")
	}
	if got := readWhole(t, l, dcb.ReadRequest{Query: dcb.All()})[1].Tags; !slices.Equal(got, tags) {
		t.Errorf("tags read back as %v", got)
	}
	var indexed []string
	succeed(t, outsider(t, l.Path()).Query("SELECT tag FROM tags", func(r Row) bool {
		indexed = append(indexed, r.Text(0))
		return true
	}))
	if want := []string{"own:g", "x-actor", "x-caused-by:e", "x-correlation-id:f"}; !slices.Equal(indexed, want) {
		t.Errorf("indexed %v, want %v", indexed, want)
	}
}

func TestPreparedChainSharesNoMemoryWithItsCaller(t *testing.T) {
	build := func() dcb.AppendRequest {
		request := requestOf(recordOf("A", "a"))
		request.Condition = &dcb.Condition{Query: dcb.Query{{Types: []string{"A"}, Tags: []dcb.Tag{"a"}}}}
		request.Bookmark = &dcb.BookmarkMove{Name: "b"}
		return request
	}
	given, want := build(), build()
	chain, err := Prepare(given)
	succeed(t, err)
	if !reflect.DeepEqual(given, want) {
		t.Fatalf("Prepare changed its argument to %+v", given)
	}
	given.Events[0].Tags[0], given.Events[0].Data[0], given.Bookmark.To = "z", 'z', 9
	given.Condition.Query[0].Types[0], given.Condition.Query[0].Tags[0], given.Condition.After = "Z", "z", 9
	event, filled := &want.Events[0], chain[0].Events[0]
	event.ID, event.Time, event.Stream, event.Version = filled.ID, filled.Time, dcb.DomainStream, 1
	if !reflect.DeepEqual(chain[0], want) {
		t.Fatalf("the chain changed with its source, to %+v", chain[0])
	}
}
