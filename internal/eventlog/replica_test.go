package eventlog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/duly-go/duly/dcb"
)

func changeOf(t *testing.T, index uint64, id WriteID, requests ...dcb.AppendRequest) Change {
	t.Helper()
	chain, err := Prepare(requests...)
	succeed(t, err)
	return Change{Index: index, ID: id, Appends: []Chain{chain}}
}

func followAll(t *testing.T, l *Log, changes ...Change) (ReplicaState, [][]Outcome) {
	t.Helper()
	state, outcomes, err := l.Follow(t.Context(), "cluster", changes)
	succeed(t, err)
	return state, outcomes
}

// mixedChanges has conflicts, repeated keys, repeated write ids, fences and grants.
func mixedChanges(t *testing.T, count int) []Change {
	random := rand.New(rand.NewPCG(4, 2))
	var changes []Change
	for i := range count {
		tag := dcb.Tag(fmt.Sprint("account:", random.IntN(5)))
		request := requestOf(recordOf(fmt.Sprint("Type", i/20), tag))
		switch random.IntN(5) {
		case 0:
			request.Key = fmt.Sprint(random.IntN(10))
		case 1:
			request.Condition = &dcb.Condition{Query: dcb.Query{{Tags: []dcb.Tag{tag}}}, After: dcb.Position(i / 2)}
		case 2:
			request.Fence = dcb.Fence{Lease: "lease", Token: int64(i / 30)}
			request.Bookmark = &dcb.BookmarkMove{Name: string(tag), From: dcb.NoBookmark}
		}
		change := changeOf(t, uint64(i+1), WriteID{Writer: fmt.Sprint(i % 3), Run: 1, Sequence: int64(i + random.IntN(5))}, request)
		if i%30 == 29 {
			change = Change{Index: change.Index, Grants: []Grant{{Lease: "lease", Node: "n", Instance: "i", Claim: fmt.Sprint(i)}}}
		}
		changes = append(changes, change)
	}
	return changes
}

func wantSameReplica(t *testing.T, got, want *Log) {
	t.Helper()
	type content struct {
		State     ReplicaState
		Events    []dcb.Record
		Bookmarks map[string]dcb.Position
	}
	contentOf := func(l *Log) content {
		state, err := l.ReplicaState(t.Context())
		succeed(t, err)
		bookmarks, err := l.Bookmarks(t.Context())
		succeed(t, err)
		return content{state, readWhole(t, l, dcb.ReadRequest{Query: dcb.All()}), bookmarks}
	}
	if diff := cmp.Diff(contentOf(want), contentOf(got)); diff != "" {
		t.Fatalf("the files differ (-want +got):\n%s", diff)
	}
}

func TestReplicasAgreeHoweverChangesAreGroupedOrRepeated(t *testing.T) {
	changes, whole := mixedChanges(t, 120), openFresh(t)
	followAll(t, whole, changes...)

	path := newPath(t)
	for end := 7; end < len(changes); end += 37 {
		l := openAt(t, path, Options{NoSync: true})
		for group := range slices.Chunk(changes[:end], 1+end%4) { // from the start, as after a restart
			followAll(t, l, group...)
		}
		succeed(t, l.Close())
	}
	pieces := openAt(t, path, Options{NoSync: true})
	followAll(t, pieces, changes[100:]...)
	wantSameReplica(t, pieces, whole)
}

func TestWriteIDLandsOnceAndOnlyTheLastIsKept(t *testing.T) {
	l := openFresh(t)
	var changes []Change
	for i, id := range []WriteID{{"a", 1, 1}, {"a", 1, 1}, {"b", 1, 1}, {"a", 1, 3}, {"a", 1, 2}, {"a", 2, 1}, {"a", 1, 4}} {
		changes = append(changes, changeOf(t, uint64(i+1), id, requestOf(recordOf(fmt.Sprint(i)))))
	}
	state, outcomes := followAll(t, l, changes...)
	wantTypes(t, l, dcb.All(), "0", "2", "3", "5")
	want := Progress{Cluster: "cluster", Applied: 7, Head: 4, Writers: map[string]WriteID{"a": {"a", 2, 1}, "b": {"b", 1, 1}}}
	if diff := cmp.Diff(want, state.Progress); diff != "" || outcomes[1] != nil || outcomes[2][0].Results[0].Position != 2 {
		t.Errorf("the outcomes are %v, and the progress (-want +got):\n%s", outcomes, diff)
	}
}

func TestAppliedIndexCommitsWithTheData(t *testing.T) {
	l := openFresh(t)
	changes := []Change{
		changeOf(t, 1, WriteID{"a", 1, 1}, requestOf(recordOf("Small"))),
		changeOf(t, 2, WriteID{"a", 1, 2}, requestOf(bulky("Large", 1<<20))),
	}
	onWriter(t, l, "PRAGMA max_page_count = 50")
	_, _, err := l.Follow(t.Context(), "cluster", changes)
	wantFailure(t, err, dcb.ErrUnavailable, "full")
	wantTypes(t, l, dcb.All())

	onWriter(t, l, "PRAGMA max_page_count = 10000")
	followAll(t, l, changes...)
	wantTypes(t, l, dcb.All(), "Small", "Large")
}

func TestRestoreUnderReadersAndWaiters(t *testing.T) {
	changes, ahead, behind := mixedChanges(t, 120), openFresh(t), openAt(t, newPath(t), Options{NoSync: true, SoleWriter: true})
	newer, _ := followAll(t, ahead, changes[:100]...)
	older, _ := followAll(t, behind, changes[:30]...)
	copied := newPath(t)
	succeed(t, ahead.CopyTo(t.Context(), copied))
	wantFailure(t, behind.Restore(t.Context(), "another", copied), nil, `from cluster "cluster"`)

	var readers sync.WaitGroup
	readers.Go(func() {
		if head, err := behind.Wait(t.Context(), older.Head); head != newer.Head {
			t.Errorf("Wait gave %d, %v, want %d", head, err, newer.Head)
		}
	})
	for range 2 {
		readers.Go(func() {
			for seen := older.Head; seen == older.Head; {
				page, err := behind.Read(t.Context(), dcb.ReadRequest{Query: dcb.Query{{Stream: dcb.DomainStream}}})
				if seen = dcb.Position(len(page.Records)); seen != older.Head && seen != newer.Head {
					t.Errorf("a reader got %d events and %v, want %d or %d", seen, err, older.Head, newer.Head)
				}
			}
		})
	}
	succeed(t, behind.Restore(t.Context(), "cluster", copied))
	readers.Wait()

	followAll(t, ahead, changes...)
	followAll(t, behind, changes[90:]...)
	succeed(t, behind.Restore(t.Context(), "cluster", copied)) // which is now older, and ignored
	wantSameReplica(t, behind, ahead)
}

func TestReplicaNoticesAnotherWriter(t *testing.T) {
	l := openFresh(t)
	followAll(t, l, changeOf(t, 1, WriteID{}, requestOf(recordOf("Replicated"))))
	store(t, l, recordOf("Stray"))
	_, _, err := l.Follow(t.Context(), "cluster", []Change{changeOf(t, 2, WriteID{}, requestOf(recordOf("Next")))})
	wantFailure(t, err, errDiverged, "")
}
