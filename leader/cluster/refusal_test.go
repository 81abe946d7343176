package cluster

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/duly-go/duly/leader/cluster/internal/rpc"
)

// wantRefused also checks that Open has made no folder.
func (f *fleet) wantRefused(name string, change option, parts ...string) {
	f.Helper()
	config, _ := f.settings(name, change)
	existed := exists(config.Dir)
	_, err := f.open(name, change)
	wantError(f, err, nil, parts...)
	if exists(config.Dir) != existed {
		f.Errorf("the refusal %q made the folder", err)
	}
}

func inDir(dir string) option { return func(c *Config, _ *environment) { c.Dir = dir } }

func listing(peers map[string]string) option {
	return func(c *Config, _ *environment) { c.Peers = peers }
}

func (f *fleet) securedBy(dir string) option {
	return func(c *Config, _ *environment) {
		var err error
		c.TLS, err = LoadCredentials(dir, c.Node)
		f.must(err)
	}
}

func TestWrongFoldersAreRefused(t *testing.T) {
	t.Parallel()
	f, other := startFleet(t, manualElections), startFleet(t, manualElections)
	stored := f.append("c", note("ours"))
	other.append("c", note("theirs"))
	f.wantRefused("c", inDir(f.dir("c")), "in use by a running node")
	f.close("c")
	other.close("c")
	other.close("b")

	f.wantRefused("c", inDir(other.dir("b")), "is the folder of node b")
	f.wantRefused("c", inDir(other.dir("c")), "belongs to cluster "+other.status("a").ID, "is in cluster "+f.status("a").ID)
	events := filepath.Join(f.dir("c"), eventsFile)
	f.wantRefused("c", inDir(events), "is a file", "duly cluster import")

	swap := func(a, b string) {
		f.must(errors.Join(os.Rename(a, a+".aside"), os.Rename(b, a), os.Rename(a+".aside", b)))
	}
	swap(events, filepath.Join(other.dir("c"), eventsFile))
	f.wantRefused("c", inDir(f.dir("c")), "is from cluster "+other.status("a").ID)
	swap(events, filepath.Join(other.dir("c"), eventsFile))
	f.must(os.Remove(filepath.Join(other.dir("b"), raftFile)))
	other.wantRefused("b", inDir(other.dir("b")), "without the raft.db")

	f.start("c")
	wantEqual(t, "the log", f.commonLog(), stored.Events)
	other.start("c")
	wantEqual(t, "the other cluster's head", other.head("c"), 1)
}

func TestWrongPeerListsAreRefused(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	a, b, c, spare := f.peers["a"], f.peers["b"], f.peers["c"], "127.0.0.1:7009"
	members := f.node("a").members()
	fresh := func(peers map[string]string) option {
		return func(c *Config, _ *environment) { c.Peers, c.Dir = peers, f.dir("fresh") }
	}
	f.wantRefused("c", fresh(map[string]string{"a": a, "b": b, "c": spare}), "a node named c is already running at "+c)
	f.wantRefused("c", fresh(f.peers), "already in use", "Config.Listen")
	f.close("c")
	f.wantRefused("c", listing(map[string]string{"a": b, "b": a, "c": c}), "gives "+b+" for node a", `the node there is "b"`)
	f.wantRefused("c", listing(map[string]string{"c": c}), `belongs to the cluster of ["a" "b" "c"]`)
	f.wantRefused("cc", fresh(map[string]string{"a": a, "b": b, "cc": c}), "the cluster also has node c")

	website, err := f.network.listen("website", spare)
	f.must(err)
	server := &http.Server{Handler: http.NotFoundHandler()}
	go server.Serve(website) //nolint:errcheck // it ends with Close
	defer server.Close()
	f.wantRefused("c", listing(map[string]string{"a": a, "b": spare, "c": c}), "404", "not a cluster node")
	wantEqual(t, "the members", f.node("a").members(), members)

	unfounded := newFleet(t, manualElections)
	unfounded.start("a")
	unfounded.wantRefused("b", listing(map[string]string{"a": a, "b": b}), "give all new nodes the same list")
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	ours, theirs := t.TempDir(), t.TempDir()
	f := newFleet(t)
	f.must(errors.Join(WriteCertificates(ours, "a", "b", "c"), WriteCertificates(theirs, "c")))
	f.options = []option{manualElections, f.securedBy(ours)}
	f.start("a")
	f.start("b")

	f.wantRefused("c", f.securedBy(theirs), "unknown authority", "from the same authority")
	f.wantRefused("c", func(c *Config, _ *environment) { c.TLS = nil }, "expects TLS", "on every node or on none")
	f.wantRefused("c", func(c *Config, _ *environment) { c.TLS = f.node("b").config.TLS }, "no good for node c")
	f.wantRefused("c", listing(map[string]string{"a": f.peers["b"], "b": f.peers["a"], "c": f.peers["c"]}), `the node there is "b"`)
	f.start("c")
	f.electFirstLeader()
	stored := f.append("c", note("secret"))
	wantEqual(t, "the log", f.commonLog(), stored.Events)

	// These callers trust the node; it is the node that has to refuse them.
	foreign, err := LoadCredentials(theirs, "c")
	f.must(err)
	foreign.Authority = f.node("a").config.TLS.Authority
	greet := func(as *Credentials) error {
		c := f.node("c")
		config := c.config
		config.TLS = as
		caller := newClient(config, c.client.Dial, c.identity)
		defer caller.Close()
		_, err := helloRoute.Call(f.ctx, caller, rpc.Peer{ID: "a"}, nothing{})
		return err
	}
	f.must(greet(f.node("c").config.TLS))
	wantError(t, greet(foreign), nil)
	wantError(t, greet(f.node("b").config.TLS), nil, "certificate is not that of node c")

	plain := newFleet(t, manualElections)
	plain.start("a")
	plain.wantRefused("b", plain.securedBy(ours), "on every node or on none")
}

func TestBadSettingsAreRefusedBeforeAnyDialOrListen(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ *Config, s *environment) {
		s.listen = func(_, address string) (net.Listener, error) {
			t.Errorf("listened on %s", address)
			return nil, net.ErrClosed
		}
		s.dial = func(_ context.Context, _, address string) (net.Conn, error) {
			t.Errorf("dialled %s", address)
			return nil, net.ErrClosed
		}
	})
	for says, change := range map[string]func(*Config){
		`"192.0.2.1:7000" is not a loopback address`:      func(c *Config) { c.Peers["b"] = "192.0.2.1:7000" },
		`"node.invalid:7000" is not a loopback address`:   func(c *Config) { c.Peers["a"] = "node.invalid:7000" },
		`":7000" is not a loopback address`:               func(c *Config) { c.Listen = ":7000" },
		"add d=HOST:PORT":                                 func(c *Config) { c.Node = "d" },
		`"" cannot be a node's name`:                      func(c *Config) { c.Node = "" },
		`"../x" cannot be a node's name`:                  func(c *Config) { c.Peers["../x"] = "127.0.0.1:1" },
		"peers a and b both have the address":             func(c *Config) { c.Peers["b"] = c.Peers["a"] },
		"differ only in case":                             func(c *Config) { c.Peers["A"] = "127.0.0.1:1" },
		"is not HOST:PORT":                                func(c *Config) { c.Peers["b"] = "127.0.0.1" },
		"Config.Dir is empty":                             func(c *Config) { c.Dir = "" },
		"Config.Timeout is negative":                      func(c *Config) { c.Timeout = -1 },
		"Config.ElectionTimeout of 300ns":                 func(c *Config) { c.ElectionTimeout = 300 },
		"Config.TLS and Config.Insecure":                  func(c *Config) { c.TLS, c.Insecure = &Credentials{}, true },
		"Config.TLS needs both an Authority and a Certif": func(c *Config) { c.TLS = &Credentials{} },
	} {
		f.wantRefused("a", func(c *Config, _ *environment) { change(c) }, says)
	}

	// The guard also covers an address that a node learns from its cluster.
	config, env := f.settings("a")
	_, err := helloRoute.Call(f.ctx, newNode(config, env).client, rpc.Peer{ID: "d", Address: "192.0.2.1:7000"}, nothing{})
	wantError(t, err, nil, "not a loopback address")
	config.Peers["b"], config.Insecure = "192.0.2.1:7000", true
	f.must(config.withDefaults().check())
}
