// Package storetest checks a [dcb.Store], and a leader.Elector, against their
// contracts. It links no test framework but the standard library's.
//
// Beside worked cases it compares the store with a naive model on random
// requests, and audits the log that concurrent writers leave behind. The seeds
// are fixed. What survives a crash is beyond it: that needs a backend's own tests.
package storetest

import (
	"slices"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
)

// caseTimeout only turns a hang into a failure; no case measures speed.
const caseTimeout = 2 * time.Minute

// Run checks the stores that open returns, as subtests of t. It calls open four
// times, one after the other. Each store must be empty, have no other writer,
// and be closed by a cleanup of the test given to open.
//
// The cases on fences and leases run if the store is also a leader.Elector.
// If it is an [io.Closer], one case closes it, so the cleanup is a second Close.
// Both are looked for through wrappers, with [dcb.As].
func Run(t *testing.T, open func(t *testing.T) dcb.Store) {
	t.Helper()
	RunShared(t, func(t *testing.T) []dcb.Store { return []dcb.Store{open(t)} })
}

// RunShared is [Run] for a store that several processes can share. Each call of
// open returns handles on one new store, as independent as those of separate
// processes. Concurrent writers are spread over them, which finds a store that
// keeps its order only by a lock in one process's memory. That takes at least two
// handles, and three is a good number.
func RunShared(t *testing.T, open func(t *testing.T) []dcb.Store) {
	t.Helper()
	for _, group := range groups() {
		t.Run(group.name, func(t *testing.T) {
			handles := open(t)
			if len(handles) == 0 {
				t.Fatal("open returned no handle: return at least one")
			}
			for _, c := range group.cases {
				t.Run(c.name, func(t *testing.T) { c.run(t, handles, caseTimeout) })
			}
		})
	}
}

// A group's cases share a store, since one may be slow to open. Each can also
// run alone: it uses names of its own and starts from the head that it finds.
type group struct {
	name  string
	cases []testCase
}

type testCase struct {
	name  string
	check func(*probe)
}

func groups() []group {
	return []group{
		{"Log", slices.Concat([]testCase{{"StartsEmpty", startsEmpty}},
			appendCases(), keyCases(), bookmarkCases(), readCases(), nameCases(), waitCases())},
		{"Limits", slices.Concat(limitCases(), pagingCases())},
		{"Model", []testCase{{"AgreesWithModel", agreesWithModel}}},
		{"Concurrency", slices.Concat(raceCases(), orderCases(), leaseCases(), endingCases())},
	}
}
