package cluster

import (
	"encoding/hex"
	"reflect"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/hashicorp/raft"
)

func fullChange() (eventlog.Change, []byte) {
	change := eventlog.Change{
		ID:     eventlog.WriteID{Writer: "w", Run: 1, Sequence: 2},
		Grants: []eventlog.Grant{{Lease: "l", Node: "n", Instance: "i", Claim: "c"}},
		Appends: []eventlog.Chain{{
			{
				Events: []dcb.Record{{
					Envelope: dcb.Envelope{ID: "I", Time: time.Unix(0, -3).UTC(), Stream: "s", Type: "T", Version: 4, Tags: []dcb.Tag{"t"}},
					Data:     []byte("{}"),
				}},
				Condition: &dcb.Condition{
					Query: dcb.Query{{Stream: "s", Types: []string{"T"}, Tags: []dcb.Tag{"t"}}, {All: true}},
					After: 5,
				},
				Key: "k", Fingerprint: "f",
				Bookmark: &dcb.BookmarkMove{Name: "b", From: dcb.NoBookmark, To: 6},
				Fence:    dcb.Fence{Lease: "l", Token: 7},
			},
			{},
		}},
	}
	return change, encodeEntry(change.ID, change.Grants, [][]byte{encodeAppend(change.Appends[0])})
}

func TestEntryFormatIsFixed(t *testing.T) {
	change, encoded := fullChange()
	wantEqual(t, "the bytes", hex.EncodeToString(encoded),
		"010277020402026c026e026902630204020249050273025408020274047b7d"+
			"026b0266026c0e0204027302025402027400000000020a020262010c00000000000000")
	decoded, err := decodeEntry(encoded)
	if err != nil {
		t.Fatal(err)
	}
	clear(encoded) // the result shares no memory with it
	wantEqual(t, "the decoded entry", decoded, change)
}

// A field that the format lacks would be dropped on its way to the files.
func TestEntryFormatKnowsEveryField(t *testing.T) {
	for kind, fields := range map[reflect.Type]int{
		reflect.TypeFor[dcb.AppendRequest](): 6, reflect.TypeFor[dcb.Record](): 2, reflect.TypeFor[dcb.Envelope](): 8,
		reflect.TypeFor[dcb.Condition](): 2, reflect.TypeFor[dcb.QueryItem](): 4, reflect.TypeFor[dcb.BookmarkMove](): 3,
		reflect.TypeFor[dcb.Fence](): 2,
	} {
		wantEqual(t, "the fields of "+kind.String(), kind.NumField(), fields)
	}
}

func TestDamagedEntryIsAnError(t *testing.T) {
	_, encoded := fullChange()
	for length := range encoded {
		_, err := decodeEntry(encoded[:length])
		wantError(t, err, nil, "damaged")
	}
	_, err := decodeEntry(append(encoded, 0))
	wantError(t, err, nil, "damaged")
}

func TestSplitKeepsMessagesSmallAndCommitsOnlyWhatItChecked(t *testing.T) {
	request := raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 10, PrevLogTerm: 1, LeaderCommitIndex: 13}
	for i, size := range []int{1, batchBytes - 1, 2 * batchBytes, 1, 1} {
		request.Entries = append(request.Entries, &raft.Log{Index: 11 + uint64(i), Term: 2, Data: make([]byte, size)})
	}
	type outline struct{ After, AfterTerm, Entries, Commit uint64 }
	outlines := func(request raft.AppendEntriesRequest) (parts []outline) {
		for _, part := range split(request) {
			parts = append(parts, outline{part.PrevLogEntry, part.PrevLogTerm, uint64(len(part.Entries)), part.LeaderCommitIndex})
		}
		return parts
	}
	wantEqual(t, "the parts", outlines(request), []outline{{10, 1, 2, 12}, {12, 2, 1, 13}, {13, 2, 2, 13}})
	request.Entries = nil
	wantEqual(t, "the parts of an empty request", outlines(request), []outline{{10, 1, 0, 10}})
}
