//go:build linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// patience bounds every wait for a healed deployment. Only a hang should use it up.
const patience = 90 * time.Second

// A run is one deployment with its clients, its operator and its outside world.
type run struct {
	// These are set when the run starts.
	t *testing.T
	// journal writes run.log.
	journal *log.Logger
	began   time.Time
	hosts   []*host
	network *network // nil on one file
	world   *world
	clients *clients
	// verdict gathers the guarantees that were broken.
	verdict *verdict
	// stopOperator ends the operator's goroutine.
	stopOperator func()

	// Only the test's goroutine, which injects the faults, uses these.

	// random picks the faults, their victims and their lengths.
	random *rand.Rand
	// today is the clock offset of a host whose clock is right.
	today time.Duration
	// faults counts the faults so far, by kind.
	faults map[string]int
	// lostFiles is the node that has lost files in this round.
	lostFiles *host

	// leader is the name of the raft leader, as last reported. It is atomic.
	leader atomic.Value
	// seen is the log as it was read during the run, from any host.
	seen []dcb.Record
}

func startRun(t *testing.T, dir string, clustered bool, seed uint64, plant string) *run {
	file, err := os.Create(filepath.Join(dir, "run.log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	r := &run{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), journal: log.New(file, "", log.Ltime|log.Lmicroseconds), began: time.Now(),
		world: newWorld(t), verdict: &verdict{}, faults: map[string]int{},
	}
	if clustered {
		r.network = newNetwork(t)
	}
	var peers []string
	for _, name := range []string{"a", "b", "c"} {
		h := &host{run: r, name: name, api: reservePort(t), db: filepath.Join(dir, "events.db")}
		if clustered {
			listen := reservePort(t)
			h.db, h.args = filepath.Join(dir, name), []string{"-listen", listen}
			peers = append(peers, name+"="+r.network.proxy(name, listen))
		}
		r.hosts = append(r.hosts, h)
	}
	for _, h := range r.hosts {
		h.args = append(h.args, "-name", h.name, "-db", h.db, "-api", h.api,
			"-peers", strings.Join(peers, ","), "-world", r.world.url, "-plant", plant)
		h.start()
		t.Cleanup(h.kill)
	}
	r.clients = startClients(r, seed)
	r.stopOperator = background(t, r.operate)
	if clustered {
		for _, h := range r.hosts {
			r.awaitVoter(h)
		}
	}
	r.awaitProgress()
	return r
}

// background runs work until the returned function is called or the test ends.
func background(t *testing.T, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// operate follows the log, and sweeps the shop's lists, whose own waits are
// longer than a short run. Its calls fail whenever a fault is in their way.
func (r *run) operate(ctx context.Context) {
	for turn := 0; rest(ctx, 50*time.Millisecond); turn++ {
		h := r.hosts[turn%len(r.hosts)]
		brief, cancel := context.WithTimeout(ctx, time.Second)
		_ = r.follow(brief, h)
		_ = h.sweep(brief, managedLists[turn%len(managedLists)])
		if status, err := ask[ops.Cluster](brief, h, "cluster", struct{}{}); err == nil {
			r.leader.Store(status.Leader)
		}
		cancel()
	}
}

func (r *run) follow(ctx context.Context, h *host) error {
	records, err := ask[[]dcb.Record](ctx, h, "log", len(r.seen))
	r.seen = append(r.seen, records...)
	return err
}

// await polls, since processes give no other signal.
func (r *run) await(what string, pending func() error) {
	r.t.Helper()
	for deadline, pause := time.Now().Add(patience), 5*time.Millisecond; ; pause = min(pause+time.Millisecond, 200*time.Millisecond) {
		err := pending()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			for _, h := range r.hosts {
				h.describe()
			}
			r.t.Fatalf("waited %s for %s: %v\n%s", patience, what, err, strings.Join(r.verdict.violations(), "\n"))
		}
		time.Sleep(pause)
	}
}

// awaitProgress makes the next fault land on work, and not on an outage.
func (r *run) awaitProgress() {
	answered, calls := r.clients.answered.Load(), r.world.calls.Load()
	r.await("work to go on", func() error {
		if r.clients.answered.Load() < answered+8 || r.world.calls.Load() < calls+2 {
			return fmt.Errorf("%d answers and %d outside calls since", r.clients.answered.Load()-answered, r.world.calls.Load()-calls)
		}
		return nil
	})
}

// finish lets all work end, and returns the guarantees that were broken.
func (r *run) finish() []string {
	r.await("the clients' last answers", r.clients.finish)
	r.stopOperator()
	r.setToday(r.today + 3*time.Hour) // so that unpaid orders expire
	ctx, cancel := context.WithTimeout(r.t.Context(), 3*patience)
	defer cancel()
	var views []View
	r.await("all work to end, and all hosts to agree on the head", func() (err error) {
		err = r.settle(ctx)
		if err == nil {
			views, err = r.views(ctx)
		}
		return err
	})
	b := foldLog(views[0].Log, r.verdict)
	r.check(b, views)

	total := 0
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(r.faults)) {
		total += r.faults[kind]
		kinds = append(kinds, fmt.Sprintf("%s %d", kind, r.faults[kind]))
	}
	r.t.Logf("%d faults in %s: %s", total, time.Since(r.began).Round(time.Second), strings.Join(kinds, ", "))
	r.t.Logf("%d commands, %d resends, %d outside calls (%d repeats), %d changes of holder, %d events: %v",
		r.clients.answered.Load(), r.clients.resent.Load(), r.world.calls.Load(), r.world.repeats.Load(),
		b.takeovers, len(views[0].Log), b.types)
	return r.verdict.violations()
}

func (r *run) settle(ctx context.Context) error {
	h := r.hosts[0]
	if err := r.follow(ctx, h); err != nil {
		return err
	}
	open := foldLog(r.seen, &verdict{}).unfinished()
	if len(open) == 0 {
		return nil
	}
	err := fmt.Errorf("%d things are not done, such as %q", len(open), open[:min(len(open), 5)])
	for _, list := range append([]string{"ExecuteTransfer", "ExpireOrders", "FileReceipt"}, managedLists...) {
		err = errors.Join(err, h.sweep(ctx, list))
	}
	rest(ctx, 100*time.Millisecond)
	return err
}

func (r *run) views(ctx context.Context) (views []View, err error) {
	for _, h := range r.hosts {
		view, err := ask[View](ctx, h, "view", managedLists)
		if err != nil {
			return nil, err
		}
		views = append(views, view)
		if len(view.Log) != len(views[0].Log) {
			return nil, fmt.Errorf("%s has %d events, and the first host %d", h.name, len(view.Log), len(views[0].Log))
		}
	}
	if open := foldLog(views[0].Log, &verdict{}).unfinished(); len(open) > 0 {
		return nil, fmt.Errorf("%s is not done", open[0])
	}
	return views, nil
}
