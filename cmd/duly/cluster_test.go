package main

import (
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/duly-go/duly"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/leader/cluster"
	"github.com/duly-go/duly/policy"
)

func TestAClusterIsFoundedReadAndRecovered(t *testing.T) {
	file, backup, certs, folder := newPath(t), newPath(t), t.TempDir(), filepath.Join(t.TempDir(), "a")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	address, bare := listener.Addr().String(), shell{t: t}
	founder := []string{"--node", "a", "--dir", folder, "--peers", "a=" + address}
	onFile(t, file).reading(`{"type":"Added","tags":[],"data":{"Job":"imported"}}`).ok("import", "-")
	onFile(t, file).ok(append([]string{"cluster", "import"}, founder...)...)
	bare.ok("cluster", "certs", "--dir", certs, "a", "b")
	credentials, err := cluster.LoadCredentials(certs, "a")
	Must(t, err)
	Must(t, listener.Close())
	start := func() (*cluster.Node, *App) {
		node, err := cluster.Open(t.Context(), cluster.Config{
			Node: "a", Dir: folder, Peers: map[string]string{"a": address}, TLS: credentials, Logger: slog.New(slog.DiscardHandler),
		})
		Must(t, err)
		t.Cleanup(func() { Must(t, node.Close()) })
		app := Build(t, node, duly.Config{}, noting(policy.FromTheBeginning))
		Must(t, app.Start(t.Context()))
		return node, app
	}
	node, app := start()
	Same(t, "the notes", await[note](t, node, 1), "imported")
	remote := onConsole(t, consoleOf(t, app))
	contains(t, remote.shows("led by a", "cluster", "members"), address+"  leader")
	_, stderr := remote.exits(exitInvalid, "cluster", "remove", "b", "--reason", "gone")
	contains(t, stderr, `"b"`)

	for _, path := range []string{folder, filepath.Join(folder, "events.db")} {
		s := onFile(t, path).reading(line(1, ""))
		for _, command := range [][]string{{"restart", "Note"}, {"import", "-"}, {"restore", file, "--replace"}} {
			s.fails(exitRefused, "belongs to a cluster node", command...)
		}
		contains(t, s.ok("status"), "unknown  a")
		Same(t, "positions", positions(t, s.ok("export")), 1, 2)
		s.ok("verify")
	}
	onFile(t, folder).ok("backup", backup)
	contains(t, onFile(t, backup).reading(line(1, "")).ok("import", "-"), "stored 1")

	Must(t, app.Stop(t.Context()))
	Must(t, node.Close())
	recovery := append([]string{"cluster", "recover"}, founder...)
	bare.fails(exitRefused, "--accept-loss", recovery...)
	bare.ok(append(recovery, "--accept-loss")...)
	node, _ = start()
	Put(t, node, Added{Job: "recovered"})
	Same(t, "the notes", await[note](t, node, 2), "imported", "recovered")
}

func TestAMemberIsRemoved(t *testing.T) {
	peers, nodes := map[string]string{}, map[string]*cluster.Node{}
	held := map[string]net.Listener{}
	for _, name := range []string{"a", "b"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Must(t, err)
		peers[name], held[name] = listener.Addr().String(), listener
	}
	for _, listener := range held {
		Must(t, listener.Close())
	}
	for name := range peers {
		node, err := cluster.Open(t.Context(), cluster.Config{
			Node: name, Dir: t.TempDir(), Peers: peers, Bootstrap: true, Logger: slog.New(slog.DiscardHandler),
		})
		Must(t, err)
		t.Cleanup(func() { Must(t, node.Close()) })
		nodes[name] = node
	}
	remote := onConsole(t, consoleOf(t, Build(t, nodes["a"], duly.Config{})))
	contains(t, remote.shows("  leader", "cluster", "members"), peers["b"])
	// Only a voter's removal changes the quorum.
	remote.shows(`"name":"b","address":"`+peers["b"]+`","voter":true`, "cluster", "members", "--json")
	contains(t, remote.shows("removed b", "cluster", "remove", "b", "--reason", "retired"), "empty folder")
	Must(t, nodes["b"].Close()) // if b still counted, a would now have no quorum
	Put(t, nodes["a"], Added{Job: "alone"})
	Equal(t, "whether b is listed", strings.Contains(remote.ok("cluster", "members"), peers["b"]), false)
	contains(t, remote.shows("led by a", "cluster", "members"), peers["a"]+"  leader")
}
