package main_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
)

// A trio is three nodes on loopback, named n0, n1 and n2.
type trio struct {
	t      *testing.T
	folder string
	peers  string
	up     [3]atomic.Pointer[server]
}

func newTrio(t *testing.T) *trio {
	var peers []string
	for len(peers) < 3 {
		// Below the ports that systems hand out, so none is taken while its node is down.
		address := fmt.Sprintf("127.0.0.1:%d", 20_000+rand.N(10_000))
		if listener, err := net.Listen("tcp", address); err == nil {
			defer listener.Close()
			peers = append(peers, fmt.Sprintf("n%d=%s", len(peers), address))
		}
	}
	return &trio{t: t, folder: t.TempDir(), peers: strings.Join(peers, ",")}
}

func (c *trio) dir(node int) string { return filepath.Join(c.folder, fmt.Sprint("n", node)) }

func (c *trio) flags(node int, more ...string) []string {
	return append([]string{"--db", c.dir(node), "--node", fmt.Sprint("n", node), "--peers", c.peers}, more...)
}

func (c *trio) start(node int, more ...string) *server {
	s := serve(c.t, c.flags(node, more...)...)
	c.up[node].Store(s)
	return s
}

// startAll starts the nodes together, and waits until each has a quorum.
func (c *trio) startAll(more ...string) {
	var processes [3]*process
	for node := range processes {
		processes[node] = startServing(c.t, c.flags(node, more...)...)
	}
	for node, p := range processes {
		c.up[node].Store(p.listening())
		c.up[node].Load().shows(`"accounts":`)
	}
}

// send does as a client should: without an answer it takes the same key to the next node.
func (c *trio) send(ctx context.Context, node int, r request) (rejected bool) {
	for ; ctx.Err() == nil; node++ {
		s := c.up[node%3].Load()
		if s == nil {
			continue
		}
		switch status, answer := s.call(ctx, "/commands", r.Key, r.line); status {
		case 0, http.StatusServiceUnavailable:
		case http.StatusOK, http.StatusUnprocessableEntity:
			return status != http.StatusOK
		default:
			c.t.Errorf("%s: %d %s", r.line, status, answer)
			return false
		}
	}
	return false
}

// sendAll sends accounts side by side, and each one's requests in order, each to another node.
func (c *trio) sendAll(ctx context.Context, requests []request, answers chan<- bool) {
	byAccount := map[string][]request{}
	for _, r := range requests {
		byAccount[r.Account] = append(byAccount[r.Account], r)
	}
	var clients sync.WaitGroup
	seats, turn := make(chan struct{}, 32), 0
	for _, requests := range byAccount {
		seats <- struct{}{}
		turn++
		first := turn
		clients.Go(func() {
			defer func() { <-seats }()
			for i, r := range requests {
				select {
				case answers <- c.send(ctx, first+i, r):
				case <-ctx.Done():
				}
			}
		})
	}
	clients.Wait()
}

// checkLogsAreIdentical stops the nodes and compares their files.
func (c *trio) checkLogsAreIdentical() {
	var logs [3][]dcb.Record
	for node := range logs {
		c.up[node].Load().stop()
		file, err := eventlog.OpenReadOnly(c.t.Context(), filepath.Join(c.dir(node), "events.db"))
		must(c.t, err)
		defer file.Close()
		for record, err := range dcb.ReadAll(c.t.Context(), file, dcb.ReadRequest{Query: dcb.All()}) {
			must(c.t, err)
			logs[node] = append(logs[node], record)
		}
		if len(logs[node]) == 0 || !reflect.DeepEqual(logs[0], logs[node]) {
			c.t.Errorf("the %d events of n%d are not the %d of n0", len(logs[node]), node, len(logs[0]))
		}
	}
}

// checkSettlesAt waits for the workload's figures on each of the servers.
func checkSettlesAt(t *testing.T, w workload, servers ...*server) {
	t.Helper()
	want := maps.Clone(w.want)
	delete(want, "rejected")
	for _, s := range servers {
		checkFigures(t, s.shows(`"transfersPending":0,`, fmt.Sprintf(`"cardsBlocked":%d,`, want["cardsBlocked"])), want)
	}
}

func TestAClusterLosesNothingWhileEachNodeIsKilled(t *testing.T) {
	onBothWorkloads(t, func(t *testing.T, w workload) {
		ctx, c, gateway := bounded(t), newTrio(t), newGateway(t, nil)
		c.startAll("--gateway", gateway.url, "--bootstrap")
		answers := make(chan bool)
		var sending sync.WaitGroup
		sending.Go(func() { c.sendAll(ctx, w.requests, answers) })
		t.Cleanup(sending.Wait)

		began, rejected := time.Now(), int64(0)
		await := func(count int) {
			for range count {
				if receive(ctx, t, "an answer", answers) {
					rejected++
				}
			}
		}
		share := len(w.requests) / 7
		for node := range c.up {
			await(share)
			c.up[node].Swap(nil).kill()
			await(share)
			c.start(node, "--gateway", gateway.url)
		}
		await(len(w.requests) - 6*share)
		t.Logf("%d requests were answered in %s", len(w.requests), time.Since(began))

		if rejected != w.want["rejected"] {
			t.Errorf("%d requests were rejected, want %d", rejected, w.want["rejected"])
		}
		checkSettlesAt(t, w, c.up[0].Load(), c.up[1].Load(), c.up[2].Load())
		gateway.checkPaidOnce(t, w)
		c.checkLogsAreIdentical()
	})
}

func TestANodesMistakesAreExplainedInFlags(t *testing.T) {
	c := newTrio(t)
	startServing(t, c.flags(0, "--peer-listen", ":0")...).failsWith("set --certificates, or --insecure")
	startServing(t, "--db", c.folder).failsWith("add --node and --peers")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	startServing(t, c.flags(0, "--peer-listen", taken.Addr().String())...).failsWith("set --peer-listen")
}

func TestAFileGrowsIntoAClusterThatOutlivesTwoLostNodes(t *testing.T) {
	c, file, w := newTrio(t), filepath.Join(t.TempDir(), "bank.db"), customers(t, 3)
	start(t, "run", "--db", file, customers(t, 1).path).succeeds()
	certificates := t.TempDir()
	start(t, "cluster", "certificates", certificates, "n0", "n1", "n2").succeeds()
	tls := "--certificates=" + certificates

	start(t, append([]string{"cluster", "import", file}, c.flags(0, tls)...)...).succeeds()
	c.startAll(tls)
	c.up[1].Load().accepts(parse(t, customer("0")+customer("1"))...) // the first one's keys came along
	c.up[2].Load().shows(`"accountsFrozen":2,`)
	for node := range c.up {
		c.up[node].Load().kill()
	}

	must(t, os.RemoveAll(c.dir(0)))
	must(t, os.RemoveAll(c.dir(1)))
	start(t, append([]string{"cluster", "recover"}, c.flags(2, tls)...)...).failsWith("add --accept-loss")
	acceptingLoss := append([]string{"cluster", "recover", "--accept-loss"}, c.flags(2, tls)...)
	if said := start(t, acceptingLoss...).succeeds(); !strings.Contains(said, "n2 is the only member") {
		t.Errorf("recover does not say what comes next: %q", said)
	}
	survivor, newcomer := c.start(2, tls), c.start(0, tls)
	newcomer.accepts(parse(t, customer("2"))...)
	checkSettlesAt(t, w, survivor, newcomer)
}
