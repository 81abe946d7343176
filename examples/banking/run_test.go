package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
)

func TestTheTourTellsItsStory(t *testing.T) {
	want, err := os.ReadFile("testdata/tour.txt")
	must(t, err)
	tour := start(t)
	if diff := cmp.Diff(string(want), tour.succeeds()+tour.stderr.String()); diff != "" {
		t.Error(diff)
	}
}

func TestRunningAFileAgainRepeatsNothing(t *testing.T) {
	onBothWorkloads(t, func(t *testing.T, w workload) {
		db := filepath.Join(t.TempDir(), "bank.db")
		var heads [2]dcb.Position
		for i := range heads {
			checkFigures(t, start(t, "run", "--db", db, w.path).succeeds(), w.want)
			heads[i] = waitPast(t, db, -1)
			if snapshots, _ := filepath.Glob(filepath.Join(db+"-snapshots", "Summary-*")); len(snapshots) != 1 {
				t.Errorf("the run left the snapshots %q, want one of the summary", snapshots)
			}
		}
		if heads[0] != heads[1] {
			t.Errorf("the second run took the log from position %d to %d", heads[0], heads[1])
		}
	})
}

func TestARunThatIsKilledEndsTheSame(t *testing.T) {
	onBothWorkloads(t, func(t *testing.T, w workload) {
		ctx, db := bounded(t), filepath.Join(t.TempDir(), "bank.db")
		// The gateway never answers the payment with this number, so no run gets past it.
		var limit atomic.Int64
		held := make(chan int64, 16)
		gateway := newGateway(t, func(r *http.Request, payments int) {
			if int64(payments) == limit.Load() {
				held <- int64(payments)
				<-r.Context().Done()
			}
		})
		run := func() *process { return start(t, "run", "--db", db, "--gateway", gateway.url, w.path) }

		// First wherever it happens to be.
		transfers := w.want["transfersExecuted"]
		limit.Store(transfers / 4)
		for _, position := range []int{0, len(w.requests) / 4, len(w.requests) * 2 / 3} {
			p := run()
			waitPast(t, db, dcb.Position(position))
			p.kill()
		}
		// Then at the worst moment: the money has moved, and the bank has not heard.
		for _, payment := range []int64{transfers / 2, transfers * 3 / 4, transfers} {
			limit.Store(payment)
			p := run()
			for reached := int64(0); reached < payment; {
				reached = receive(ctx, t, "a payment", held)
			}
			p.kill()
		}
		limit.Store(0)
		checkFigures(t, run().succeeds(), w.want)
		gateway.checkPaidOnce(t, w)
	})
}

// waitPast keeps the file open no longer than it must, so that it hides no recovery.
func waitPast(t *testing.T, db string, position dcb.Position) dcb.Position {
	t.Helper()
	backend, err := sqlite.Open(t.Context(), db)
	must(t, err)
	defer backend.Close()
	head, err := backend.Wait(bounded(t), position)
	must(t, err)
	return head
}

func TestAMalformedFileRunsNothing(t *testing.T) {
	db := filepath.Join(t.TempDir(), "bank.db")
	start(t, "run", "--db", db, write(t, customer("A-1")+`{"key":"k","command":"Rob"}`)).failsWith(`line 6: unknown command "Rob"`)
	if _, err := os.Stat(db); !os.IsNotExist(err) {
		t.Errorf("the bank's file was made: %v", err)
	}
}

func TestAKeyOfAnEarlierFileIsNotReused(t *testing.T) {
	db := filepath.Join(t.TempDir(), "bank.db")
	start(t, "run", "--db", db, write(t, customer("A-1"))).succeeds()
	start(t, "run", "--db", db, write(t, `{"key":"open-A-1","command":"OpenAccount","account":"A-2"}`)).failsWith("line 1: ")
}

func TestARunOutlastsAnOutageButNotAStop(t *testing.T) {
	var calls atomic.Int64
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		call := calls.Add(1)
		switch call {
		case 1, 2:
			w.WriteHeader(http.StatusBadGateway)
		case 3:
			fmt.Fprint(w, `{"reference":"GW-1"}`)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer gateway.Close()
	db := filepath.Join(t.TempDir(), "bank.db")
	run := func(path string) *process {
		return start(t, "run", "--db", db, "--gateway", gateway.URL, "--retry-delay=1ms", path)
	}
	w := customers(t, 1)
	checkFigures(t, run(w.path).succeeds(), w.want)
	for range 2 {
		run(write(t, customer("A-2"))).failsWith("ExecuteTransfer is stopped")
	}
	if calls.Load() != 4 {
		t.Errorf("the gateway had %d calls, want none after the fourth stopped the automation", calls.Load())
	}
}
