package cluster

import (
	"context"
	"flag"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// hangTimeout only turns a hang into a failure; no test measures speed.
const hangTimeout = 2 * time.Minute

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

type option func(*Config, *environment)

// manualElections is for tests that a busy machine must not give an election or a lost
// lease. Node a leads until the test says otherwise.
func manualElections(c *Config, _ *environment) { c.ElectionTimeout = 20 * time.Second }

func timeout(limit time.Duration) option {
	return func(c *Config, _ *environment) { c.Timeout = limit }
}

func compactAfter(entries uint64) option {
	return func(_ *Config, s *environment) { s.compactEntries = entries }
}

func noBootstrap(c *Config, _ *environment) { c.Bootstrap = false }

// newFleet starts none of its nodes, which are a, b and c.
func newFleet(t testing.TB, options ...option) *fleet {
	ctx, cancel := context.WithTimeout(context.Background(), hangTimeout)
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
		f.network.tasks.stop()
	})
	return f
}

func startFleet(t testing.TB, options ...option) *fleet {
	return newFleet(t, options...).startAll()
}

// directFleet has a network that cannot break.
func directFleet(t testing.TB, options ...option) *fleet {
	f := newFleet(t, options...)
	f.network.direct = true
	return f.startAll()
}

func (f *fleet) startAll() *fleet {
	for _, name := range f.names() {
		f.start(name)
	}
	if f.node("a").config.ElectionTimeout > time.Second {
		f.electFirstLeader()
	}
	f.awaitVoters(3)
	return f
}

// electFirstLeader holds the first election of a fleet with manualElections.
func (f *fleet) electFirstLeader() {
	f.Helper()
	f.await("the cluster is founded", func() bool {
		return !slices.ContainsFunc(f.names(), func(name string) bool { return f.node(name).raft.LastIndex() == 0 })
	})
	f.elect("a")
}

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "8")
	goleak.VerifyTestMain(m)
}

func (f *fleet) names() []string { return slices.Sorted(maps.Keys(f.peers)) }

func (f *fleet) settings(name string, options ...option) (Config, environment) {
	config := Config{
		Node: name, Peers: maps.Clone(f.peers), Dir: f.dir(name), Bootstrap: true,
		Timeout: hangTimeout, ElectionTimeout: 600 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(f.Output(), nil)),
	}
	env := f.network.environment(name)
	for _, apply := range slices.Concat(f.options, options) {
		apply(&config, &env)
	}
	return config, env
}

func (f *fleet) dir(name string) string { return filepath.Join(f.root, name) }

func (f *fleet) open(name string, options ...option) (*Node, error) {
	config, env := f.settings(name, options...)
	return open(f.ctx, config, env)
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
	n.raftTasks.cancel()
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
