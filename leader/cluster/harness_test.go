package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/ops"
	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/raft"
	"go.uber.org/goleak"
)

// hang only turns a hang into a failure; no test measures speed.
const hang = 2 * time.Minute

// A fleet is the nodes of one test.
type fleet struct {
	testing.TB
	ctx     context.Context
	network *network
	root    string
	peers   map[string]string
	options []option

	mu    sync.Mutex
	nodes map[string]*Node
}

type option func(*Config, *surroundings)

// steady is for tests that a busy machine must not give an election or a lost
// lease. Node a leads until the test says otherwise.
func steady(c *Config, _ *surroundings) { c.ElectionTimeout = 20 * time.Second }

func timeout(limit time.Duration) option {
	return func(c *Config, _ *surroundings) { c.Timeout = limit }
}

func compactAfter(entries uint64) option {
	return func(_ *Config, s *surroundings) { s.compactEntries = entries }
}

func noBootstrap(c *Config, _ *surroundings) { c.Bootstrap = false }

// newFleet starts none of its nodes, which are a, b and c.
func newFleet(t testing.TB, options ...option) *fleet {
	ctx, cancel := context.WithTimeout(context.Background(), hang)
	f := &fleet{
		TB: t, ctx: ctx, network: newNetwork(), root: t.TempDir(), options: options, nodes: map[string]*Node{},
		peers: map[string]string{"a": "127.0.0.1:7001", "b": "127.0.0.1:7002", "c": "127.0.0.1:7003"},
	}
	t.Cleanup(func() {
		cancel()
		f.network.heal()
		var stopping sync.WaitGroup
		for _, name := range f.running() {
			stopping.Go(func() { f.kill(name) })
		}
		stopping.Wait()
		f.network.crew.stop()
	})
	return f
}

func startFleet(t testing.TB, options ...option) *fleet {
	f := newFleet(t, options...)
	for _, name := range f.names() {
		f.start(name)
	}
	if f.node("a").config.ElectionTimeout > time.Second {
		f.await("the cluster is founded", func() bool {
			return !slices.ContainsFunc(f.names(), func(name string) bool { return f.node(name).raft.LastIndex() == 0 })
		})
		f.elect("a")
	}
	f.awaitVoters(3)
	return f
}

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "8")
	goleak.VerifyTestMain(m)
}

func (f *fleet) names() []string { return slices.Sorted(maps.Keys(f.peers)) }

func (f *fleet) settings(name string, options ...option) (Config, surroundings) {
	config := Config{
		Node: name, Peers: maps.Clone(f.peers), Dir: f.dir(name), Bootstrap: true,
		Timeout: hang, ElectionTimeout: 600 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(f.Output(), nil)),
	}
	world := f.network.surroundings(name)
	for _, apply := range slices.Concat(f.options, options) {
		apply(&config, &world)
	}
	return config, world
}

func (f *fleet) dir(name string) string { return filepath.Join(f.root, name) }

func (f *fleet) open(name string, options ...option) (*Node, error) {
	config, world := f.settings(name, options...)
	return open(f.ctx, config, world)
}

func (f *fleet) start(name string, options ...option) *Node {
	f.Helper()
	n, err := f.open(name, options...)
	f.must(err)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes[name] = n
	return n
}

func (f *fleet) node(name string) *Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.nodes[name]
}

func (f *fleet) running() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.nodes))
}

func (f *fleet) forget(name string) *Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer delete(f.nodes, name)
	return f.nodes[name]
}

func (f *fleet) close(name string) {
	f.Helper()
	f.must(f.forget(name).Close())
}

// kill stops a node with no word to its peers.
func (f *fleet) kill(name string) {
	n := f.forget(name)
	n.crew.cancel()
	if err := n.stop(); err != nil {
		f.Errorf("stop %s: %v", name, err)
	}
}

func (f *fleet) wipe(name string) {
	f.Helper()
	f.kill(name)
	f.must(os.RemoveAll(f.dir(name)))
}

func (f *fleet) isolate(name string) {
	for _, other := range f.others(name) {
		f.network.hold(name, other)
		f.network.hold(other, name)
	}
}

func (f *fleet) others(name string) []string {
	return slices.DeleteFunc(f.names(), func(other string) bool { return other == name })
}

func (f *fleet) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// await polls, for states whose changes nothing signals.
func (f *fleet) await(what string, reached func() bool) {
	f.Helper()
	for !reached() {
		if !rest(f.ctx, nil, 10*time.Millisecond) {
			for _, name := range f.running() {
				f.Logf("%+v", f.status(name))
			}
			f.Fatalf("gave up waiting until %s", what)
		}
	}
}

func receive[T any](f *fleet, what string, from <-chan T) T {
	f.Helper()
	select {
	case value := <-from:
		return value
	case <-f.ctx.Done():
		f.Fatalf("gave up waiting until %s", what)
		panic("unreachable")
	}
}

func (f *fleet) status(name string) ops.Cluster {
	f.Helper()
	status, err := f.node(name).ClusterStatus(f.ctx)
	f.must(err)
	return status
}

// leader waits until the given nodes, or all that run, agree on one of them.
func (f *fleet) leader(among ...string) (name string) {
	f.Helper()
	if among == nil {
		among = f.running()
	}
	f.await("the nodes agree on a leader", func() bool {
		name = f.status(among[0]).Leader
		return slices.Contains(among, name) && !slices.ContainsFunc(among, func(n string) bool { return f.status(n).Leader != name })
	})
	return name
}

// campaign starts an election, which the node wins if its log is up to date.
func (f *fleet) campaign(name string) {
	f.Helper()
	n := f.node(name)
	_, err := deliver[raft.TimeoutNowResponse](f.ctx, n.transport, n.id,
		&raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}, false)
	f.must(err)
}

func (f *fleet) elect(name string) {
	f.Helper()
	f.campaign(name)
	f.await(name+" leads", func() bool { return f.status(name).Leader == name })
}

func (f *fleet) follower() string { return f.others(f.leader())[0] }

// awaitVoters waits until every running node sees so many members, all voting and reachable.
func (f *fleet) awaitVoters(count int) {
	f.Helper()
	f.await(fmt.Sprintf("there are %d voters", count), func() bool {
		for _, name := range f.running() {
			members := f.status(name).Members
			if len(members) != count || slices.ContainsFunc(members, func(m ops.ClusterMember) bool { return !m.Voter || !m.Reachable }) {
				return false
			}
		}
		return true
	})
}

func note(text string, tags ...dcb.Tag) dcb.AppendRequest {
	return dcb.AppendRequest{Events: []dcb.Record{{Envelope: dcb.Envelope{Type: "Noted", Tags: tags}, Data: fmt.Appendf(nil, "%q", text)}}}
}

func keyed(key string) dcb.AppendRequest {
	request := note(key)
	request.Key = key
	return request
}

func (f *fleet) append(name string, request dcb.AppendRequest) dcb.Result {
	f.Helper()
	results, err := f.node(name).Append(f.ctx, request)
	f.must(err)
	return results[0]
}

func (f *fleet) head(name string) dcb.Position {
	f.Helper()
	head, err := f.node(name).Head(f.ctx)
	f.must(err)
	return head
}

// log is what the node's file holds now.
func (f *fleet) log(name string) []dcb.Record {
	f.Helper()
	var records []dcb.Record
	for record, err := range dcb.ReadAll(f.ctx, f.node(name), dcb.ReadRequest{Query: dcb.All()}) {
		f.must(err)
		records = append(records, record)
	}
	return records
}

// commonLog checks that the running nodes hold the same events and bookmarks.
func (f *fleet) commonLog() []dcb.Record {
	f.Helper()
	type content struct {
		Events    []dcb.Record
		Bookmarks map[string]dcb.Position
	}
	var first content
	for i, name := range f.running() {
		f.head(name)
		bookmarks, err := f.node(name).Bookmarks(f.ctx)
		f.must(err)
		if own := (content{f.log(name), bookmarks}); i == 0 {
			first = own
		} else if diff := cmp.Diff(first, own); diff != "" {
			f.Fatalf("node %s differs from the first (-first +it):\n%s", name, diff)
		}
	}
	return first.Events
}

// stand returns where the lease will arrive.
func (f *fleet) stand(name, lease string, spread bool) <-chan leader.Lease {
	granted, n := make(chan leader.Lease, 1), f.node(name)
	go func() {
		if l, err := n.Acquire(f.ctx, leader.Candidate{Lease: lease, Instance: name, Spread: spread}); err == nil {
			granted <- l
		}
	}()
	return granted
}

func (f *fleet) acquire(name, lease string) leader.Lease {
	f.Helper()
	return receive(f, name+" gets lease "+lease, f.stand(name, lease, false))
}

// awaitPulses waits until the leader has heard so many more pulses from every running node.
func (f *fleet) awaitPulses(count int64) {
	f.Helper()
	heard := func(name string) int64 {
		l := f.node(f.leader()).leadership.Load()
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.presence(f.node(name).id).last.Sequence
	}
	targets := map[string]int64{}
	for _, name := range f.running() {
		targets[name] = heard(name) + count
	}
	for name, target := range targets {
		f.await("the leader hears from "+name, func() bool { return heard(name) >= target })
	}
}

func wantError(t testing.TB, err, kind error, parts ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want %v with %q", err, kind, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("the error %q does not say %q", err, part)
		}
	}
}

func wantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
