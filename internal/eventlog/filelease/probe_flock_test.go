//go:build unix && !aix && !solaris

package filelease

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/leader"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openElector(t *testing.T, path string) *Elector {
	t.Helper()
	log, err := eventlog.Open(t.Context(), path, eventlog.Options{NoSync: true})
	succeed(t, err)
	e := New(log)
	t.Cleanup(func() {
		e.Close()
		succeed(t, log.Close())
	})
	return e
}

func TestCandidateSleepsUntilItsClaimIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := openElector(t, filepath.Join(t.TempDir(), "store.db"))
		lease, err := e.Acquire(t.Context(), leader.Candidate{Lease: "mailer", Instance: "holder"})
		succeed(t, err)
		began := time.Now()
		time.AfterFunc(time.Minute+time.Millisecond, lease.Release)
		e.awaitClaim(t.Context(), e.filesOf("mailer").claim())
		if slept, want := time.Since(began), time.Minute+candidateInterval; slept != want {
			t.Errorf("the candidate woke after %v, want %v", slept, want)
		}
	})
}

func TestEachOfManyLeasesIsTakenOverAtTheNextPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "store.db")
		holder, standby := openElector(t, path), openElector(t, path)
		var leases []leader.Lease
		taken := make(chan string, 20)
		for i := range cap(taken) {
			name := fmt.Sprint("lease-", i)
			lease, err := holder.Acquire(t.Context(), leader.Candidate{Lease: name, Instance: "holder"})
			succeed(t, err)
			leases = append(leases, lease)
			go func() {
				if _, err := standby.Acquire(t.Context(), leader.Candidate{Lease: name, Instance: "standby"}); err != nil {
					t.Error(err)
				}
				taken <- name
			}()
		}
		time.Sleep(time.Second)
		for _, lease := range leases {
			time.Sleep(time.Millisecond)
			lease.Release()
			released := time.Now()
			name := <-taken
			if took := time.Since(released); name != lease.Fence().Lease || took != candidateInterval-time.Millisecond {
				t.Errorf("%s was taken %v after the release of %s", name, took, lease.Fence().Lease)
			}
		}
	})
}

func TestLookingAtAFreeClaimLeavesItFree(t *testing.T) {
	path := filepath.Join(t.TempDir(), "claim")
	claim, err := os.Create(path)
	succeed(t, err)
	defer claim.Close()
	if !looksFree(claim.Fd()) {
		t.Error("a free claim looks held")
	}
	lock := newLock(path)
	defer lock.Close()
	if locked, err := lock.TryLock(); !locked {
		t.Errorf("the claim stayed locked (%v)", err)
	}
}
