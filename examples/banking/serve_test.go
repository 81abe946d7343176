package main_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/leader"
)

func TestAStandbyTakesOverAfterAKill(t *testing.T) {
	took := takeOver(t)
	t.Logf("the standby called the gateway %s after the kill", took)
	if took > 10*time.Second {
		t.Errorf("that took %s", took)
	}
}

// BenchmarkTakeover reports the time from a SIGKILL in mid-payment until the
// other process on the file calls the gateway.
func BenchmarkTakeover(b *testing.B) {
	var total, worst time.Duration
	for b.Loop() {
		took := takeOver(b)
		total, worst = total+took, max(worst, took)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total.Seconds()*1000/float64(b.N), "ms/takeover")
	b.ReportMetric(worst.Seconds()*1000, "worst-ms")
}

func takeOver(t testing.TB) time.Duration {
	ctx, db := bounded(t), filepath.Join(t.TempDir(), "bank.db")
	calls := make(chan string, 16)
	gateway := newGateway(t, func(r *http.Request, payments int) {
		calls <- r.URL.Path
		if payments == 3 && r.URL.Path == "/first" {
			<-r.Context().Done()
		}
	})
	expectCall := func(want string) {
		t.Helper()
		if got := receive(ctx, t, "a call of the gateway", calls); got != want {
			t.Fatalf("the gateway was called by %s, want %s", got, want)
		}
	}
	first := serve(t, "--db", db, "--gateway", gateway.url+"/first")
	first.holdsBothLeases(db)
	second := serve(t, "--db", db, "--gateway", gateway.url+"/second")

	w := customers(t, 4)
	for i, s := range []*server{first, second, second} {
		s.accepts(parse(t, customer(fmt.Sprint(i)))...)
		expectCall("/first")
	}
	first.holdsBothLeases(db)
	killed := time.Now()
	first.kill()
	expectCall("/second")
	took := time.Since(killed)

	second.holdsBothLeases(db)
	second.accepts(parse(t, customer("3"))...)
	delete(w.want, "rejected")
	checkFigures(t, second.shows(`"transfersExecuted":4,`, `"cardsBlocked":4,`), w.want)
	gateway.checkPaidOnce(t, w)
	second.stop()
	return took
}

func (s *server) holdsBothLeases(db string) {
	s.t.Helper()
	ctx := bounded(s.t)
	backend, err := sqlite.Open(ctx, db)
	must(s.t, err)
	defer backend.Close()
	// An instance's default name has its process id in it.
	elsewhere := func(h leader.Holder) bool {
		return !strings.Contains(h.Instance, fmt.Sprintf("-%d-", s.cmd.Process.Pid))
	}
	until(ctx, s.t, "the leases", func() bool {
		holders, err := backend.Holders(ctx)
		must(s.t, err)
		return len(holders) == 2 && !slices.ContainsFunc(holders, elsewhere)
	})
}

func TestAnInterruptLetsThePaymentUnderWayFinish(t *testing.T) {
	ctx, db := bounded(t), filepath.Join(t.TempDir(), "bank.db")
	var calls atomic.Int64
	called, release := make(chan struct{}), make(chan struct{})
	gateway := newGateway(t, func(r *http.Request, _ int) {
		call := calls.Add(1)
		if call == 1 {
			close(called)
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
	})
	s := serve(t, "--db", db, "--gateway", gateway.url)
	s.accepts(parse(t, customer("A-1"))...)
	receive(ctx, t, "a call of the gateway", called)
	must(t, s.cmd.Process.Signal(os.Interrupt))
	until(ctx, t, "the server to refuse requests", func() bool {
		status, _ := s.call(ctx, "/summary", "", "")
		return status == 0
	})
	close(release)
	s.succeeds()

	serve(t, "--db", db, "--gateway", gateway.url).shows(`"transfersExecuted":1,`)
	if calls.Load() != 1 {
		t.Errorf("the gateway had %d calls, want the first one's answer to be kept", calls.Load())
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for flags, cause := range map[string]string{
		"--retry-delay=0s":      "--retry-delay must be above 0",
		"--workers=0":           "--workers must be from 1 to 10000",
		"--workers=10001":       "--workers must be from 1 to 10000",
		"--rate=-1":             "or 0 for no limit",
		"--rate=fast":           "--rate",
		"--gateway=localhost:9": "not an HTTP URL",
		"--node=a":              "--node and --peers",
		"--bootstrap":           "--node and --peers",
		"--node=a --peers=a":    "NAME=HOST:PORT",
	} {
		startServing(t, append(strings.Fields(flags), "--db", filepath.Join(t.TempDir(), "bank"))...).failsWith(cause)
	}
}
