package storetest

import (
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly/dcb"
)

func TestSoundStorePasses(t *testing.T) {
	opened := 0
	Run(t, func(*testing.T) dcb.Store {
		opened++
		return newMemory()
	})
	if opened > 4 {
		t.Errorf("Run opened %d stores, and promises four", opened)
	}
}

func TestStoreWithoutLeasesPasses(t *testing.T) {
	for _, c := range append(leaseCases(), findCase(t, "AgreesWithModel"), findCase(t, "CloseEndsEveryCall")) {
		t.Run(c.name, func(t *testing.T) { c.run(t, []dcb.Store{struct{ dcb.Store }{newMemory()}}, caseTimeout) })
	}
}

func TestBrokenStoresFail(t *testing.T) {
	for _, fault := range faults() {
		for _, name := range fault.caughtBy {
			t.Run(fault.name+"/"+name, func(t *testing.T) {
				c := findCase(t, name)
				if complaint := complaintOf(t, c, func(m *memory) dcb.Store { return m }); complaint != "" {
					t.Fatalf("the case fails on a sound store too: %s", complaint)
				}
				complaint := complaintOf(t, c, fault.store)
				if complaint == "" {
					t.Fatal("the case passed")
				}
				t.Log(complaint)
			})
		}
	}
}

func TestALowerPositionThatCommitsLaterTakesTwoHandlesToFind(t *testing.T) {
	c := findCase(t, "PositionsBecomeVisibleInOrder")
	if complaint := complaintOf(t, c, drawsFrom(new(atomic.Int64), time.Millisecond)); complaint != "" {
		t.Fatalf("one handle keeps its own appends in order, yet: %s", complaint)
	}
	sequence := new(atomic.Int64)
	complaint := complaintOf(t, c, drawsFrom(sequence, time.Millisecond), drawsFrom(sequence, 10*time.Millisecond))
	if !strings.Contains(complaint, "commits later") {
		t.Fatalf("with two handles the case said %q", complaint)
	}
}

func TestHandlesThatShareNothingFail(t *testing.T) {
	sound, apart := func(m *memory) dcb.Store { return m }, func(*memory) dcb.Store { return newMemory() }
	for _, name := range []string{"HandlesShareTheLog", "HandlesShareLeases", "OneRacerWinsBoundary", "OneRacerSpendsKey"} {
		if complaint := complaintOf(t, findCase(t, name), sound, sound); complaint != "" {
			t.Errorf("%s fails on a sound store: %s", name, complaint)
		}
		if complaintOf(t, findCase(t, name), sound, apart) == "" {
			t.Errorf("%s passed", name)
		}
	}
}

func findCase(t *testing.T, name string) testCase {
	t.Helper()
	for _, group := range groups() {
		for _, c := range group.cases {
			if c.name == name {
				return c
			}
		}
	}
	t.Fatalf("there is no case %s", name)
	return testCase{}
}

// complaintOf runs a case in fake time, so that a store which hangs fails at once.
// Each wrap makes one handle on the same store.
func complaintOf(t *testing.T, c testCase, wraps ...func(*memory) dcb.Store) string {
	var witness recorder
	synctest.Test(t, func(t *testing.T) {
		witness.TB = t
		shared := newMemory()
		var handles []dcb.Store
		for _, wrap := range wraps {
			handles = append(handles, wrap(shared))
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			c.run(&witness, handles, caseTimeout)
		}()
		<-done
	})
	return witness.complaint
}

// A recorder takes a case's failure without failing the test.
type recorder struct {
	testing.TB
	complaint string
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.complaint = fmt.Sprintf(format, args...)
	runtime.Goexit()
}
