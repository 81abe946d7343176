package storetest

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"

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
		t.Run(c.name, func(t *testing.T) { c.run(t, struct{ dcb.Store }{newMemory()}, caseTimeout) })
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
func complaintOf(t *testing.T, c testCase, wrap func(*memory) dcb.Store) string {
	var witness recorder
	synctest.Test(t, func(t *testing.T) {
		witness.TB = t
		done := make(chan struct{})
		go func() {
			defer close(done)
			c.run(&witness, wrap(newMemory()), caseTimeout)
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
