package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// payers is a workload in which each account sends three transfers in a row.
func payers(t testing.TB, count int64) workload {
	var file strings.Builder
	for i := range count {
		fmt.Fprintf(&file, `{"key":"open-%d","command":"OpenAccount","account":"%[1]d"}`+"\n", i)
		fmt.Fprintf(&file, `{"key":"deposit-%d","command":"Deposit","account":"%[1]d","cents":100}`+"\n", i)
		for n := range 3 {
			fmt.Fprintf(&file, `{"key":"send-%d-%d","command":"RequestTransfer",`+
				`"account":"%[1]d","transfer":"%[1]d-%[2]d","to":"shop","cents":10}`+"\n", i, n)
		}
	}
	return workload{path: write(t, file.String()), requests: parse(t, file.String()), want: map[string]int64{
		"accounts": count, "accountsFrozen": 0, "cards": 0, "cardsBlocked": 0, "rejected": 0,
		"transfersPending": 0, "transfersExecuted": 3 * count, "transfersAbandoned": 0,
		"centsTransferred": 30 * count, "centsHeld": 70 * count,
	}}
}

// watchLanes returns a function to call when a call begins, and that returns one
// for its end. It fails the test if an account's transfers overlap or pass each other.
func watchLanes(t *testing.T, w workload) func(*http.Request) (end func()) {
	var mu sync.Mutex
	lines, latest, busy := map[string]int{}, map[string]int{}, map[string]bool{}
	for line, r := range w.requests {
		lines[r.Transfer] = line
	}
	return func(r *http.Request) func() {
		transfer, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Idempotency-Key"), "transfer:"), "@")
		line := lines[transfer]
		account := w.requests[line].Account
		lane := r.URL.Path + " " + account // a killed process leaves its calls behind
		mu.Lock()
		defer mu.Unlock()
		if busy[lane] || line < latest[account] {
			t.Errorf("transfer %s came beside or after %s", transfer, w.requests[latest[account]].Transfer)
		}
		busy[lane], latest[account] = true, line
		return func() {
			mu.Lock()
			defer mu.Unlock()
			delete(busy, lane)
		}
	}
}

func TestManyWorkersKeepEachAccountInOrderThroughTwoKills(t *testing.T) {
	t.Parallel()
	t.Run("small", func(t *testing.T) { killTwice(t, payers(t, 60), 8) })
	t.Run("Berka", func(t *testing.T) { killTwice(t, berka(t), 50) })
}

func killTwice(t *testing.T, w workload, workers int) {
	ctx, db, begin := bounded(t), filepath.Join(t.TempDir(), "bank.db"), watchLanes(t, w)
	// Each run calls a path of its own. From so many payments on, it gets no more answers.
	transfers := int(w.want["transfersExecuted"])
	limits := map[string]int{"/first": transfers / 4, "/second": transfers / 2}
	held := make(chan string, transfers)
	gateway := newGateway(t, func(r *http.Request, payments int) {
		defer begin(r)()
		if limit, limited := limits[r.URL.Path]; limited && payments >= limit {
			held <- r.URL.Path
			<-r.Context().Done()
		}
	})
	run := func(path string) *process {
		return start(t, "run", "--db", db, "--gateway", gateway.url+path, "--workers", fmt.Sprint(workers), w.path)
	}
	for _, path := range []string{"/first", "/second"} {
		p := run(path)
		for range workers {
			receive(ctx, t, "a call of every worker", held)
		}
		p.kill()
	}
	checkFigures(t, run("/last").succeeds(), w.want)
	gateway.checkPaidOnce(t, w)
	if len(held) > 0 {
		t.Errorf("%d more calls were in flight than there are workers", len(held))
	}
}

func TestTheRateHoldsAcrossATakeover(t *testing.T) {
	t.Parallel()
	const rate, workers = 100, 4
	ctx, db, w := bounded(t), filepath.Join(t.TempDir(), "bank.db"), payers(t, 90)
	var (
		mu       sync.Mutex
		arrivals []time.Time
	)
	ready, halfway := make(chan struct{}), make(chan struct{})
	reachHalfway := sync.OnceFunc(func() { close(halfway) })
	gateway := newGateway(t, func(r *http.Request, payments int) {
		mu.Lock()
		arrivals = append(arrivals, time.Now())
		mu.Unlock()
		release := ready // once there is a backlog, and a standby
		if payments >= 130 && r.URL.Path == "/first" {
			reachHalfway()
			release = nil
		}
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	serving := func(path string) *server {
		return serve(t, "--db", db, "--gateway", gateway.url+path, "--workers", fmt.Sprint(workers), "--rate", fmt.Sprint(rate))
	}
	first := serving("/first")
	first.holdsBothLeases(db)
	second := serving("/second")
	first.accepts(w.requests...)
	close(ready)
	receive(ctx, t, "half of the payments", halfway)
	first.kill()
	checkSettlesAt(t, w, second)
	gateway.checkPaidOnce(t, w)

	// A takeover may add a call, and each worker's may have begun before the second in which it arrives.
	const most = rate + 1 + 2*workers
	mu.Lock()
	defer mu.Unlock()
	for i := most; i < len(arrivals); i++ {
		if took := arrivals[i].Sub(arrivals[i-most]); took < time.Second {
			t.Fatalf("%d calls came within %s", most+1, took)
		}
	}
}

func TestA429SilencesEveryWorker(t *testing.T) {
	t.Parallel()
	const workers = 4
	ctx, w := bounded(t), payers(t, 2*workers)
	var calls atomic.Int64
	held, refuse, pay := make(chan struct{}, workers), make(chan struct{}), make(chan struct{})
	holdUntil := func(release <-chan struct{}) {
		held <- struct{}{}
		select {
		case <-release:
		case <-ctx.Done():
		}
	}
	later := make(chan time.Time, len(w.requests))
	gateway := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		call := calls.Add(1)
		switch {
		case call == 1:
			holdUntil(refuse)
			answer.Header().Set("Retry-After", "2")
			answer.WriteHeader(http.StatusTooManyRequests)
			return
		case call <= workers:
			holdUntil(pay)
		default:
			later <- time.Now()
		}
		fmt.Fprintf(answer, `{"reference":%q}`, r.Header.Get("Idempotency-Key"))
	}))
	t.Cleanup(gateway.Close)
	s := serve(t, "--db", filepath.Join(t.TempDir(), "bank.db"), "--gateway", gateway.URL,
		"--workers", fmt.Sprint(workers), "--retry-delay=1ms")
	s.accepts(w.requests...)
	for range workers {
		receive(ctx, t, "a call of every worker", held)
	}

	refused := time.Now()
	close(refuse)
	until(ctx, t, "the bank to hear the 429", func() bool {
		_, status := s.call(ctx, "/ops/api/v1/status", "", "")
		return strings.Contains(status, `"reason":"retry-after"`) || len(later) > 0
	})
	close(pay) // which frees the other workers
	if silence := receive(ctx, t, "the next call", later).Sub(refused); silence < 2*time.Second {
		t.Errorf("the next call came %s after the 429", silence)
	}
	checkSettlesAt(t, w, s)
	if want := w.want["transfersExecuted"] + 1; calls.Load() != want {
		t.Errorf("the gateway had %d calls, want %d", calls.Load(), want)
	}
}
