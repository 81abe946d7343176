package main

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb/sqlite"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/leader/cluster"
	"github.com/duly-go/duly/ops"
)

func TestAWrongPathIsWrongInput(t *testing.T) {
	folder := t.TempDir()
	onFile(t, folder).fails(exitInvalid, "it is a folder", "status")
	onFile(t, filepath.Join(folder, "no", "app.db")).reading(line(1, "")).fails(exitInvalid, "create the folder", "import", "-")
}

func TestAnExportAndABackupAreToldApart(t *testing.T) {
	store, backup, export := onFile(t, newPath(t)), newPath(t), newPath(t)
	store.reading(line(1, "")).ok("import", "-")
	store.ok("backup", backup)
	onFile(t, newPath(t)).fails(exitInvalid, "`duly restore`", "import", backup)
	for _, text := range []string{store.ok("export"), "\ufeff\r\n" + strings.Repeat(store.ok("export"), 20)} {
		Must(t, os.WriteFile(export, []byte(text), 0o600))
		store.fails(exitInvalid, "`duly import`", "restore", export, "--replace")
		onFile(t, export).fails(exitInvalid, "`duly import`", "verify")
	}
	Same(t, "positions", positions(t, store.ok("export")), 1)
}

func TestFoundingTellsWrongInputFromRefusal(t *testing.T) {
	file, folder := newPath(t), filepath.Join(t.TempDir(), "a")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	address, store, bare := listener.Addr().String(), onFile(t, file), shell{t: t}
	founding := func(node, dir string) []string {
		return []string{"cluster", "import", "--node", node, "--dir", dir, "--peers", "a=" + address + ",b=127.0.0.1:1"}
	}
	recovering := func(node, dir string) []string {
		return append([]string{"cluster", "recover", "--accept-loss"}, founding(node, dir)[2:]...)
	}
	store.reading(line(1, "")).ok("import", "-")
	store.fails(exitInvalid, "but not this node", founding("c", folder)...)
	store.fails(exitInvalid, "needs a folder", founding("a", file)...)
	bare.fails(exitInvalid, "but not this node", recovering("c", folder)...)
	bare.fails(exitInvalid, "not the folder of a cluster's member", recovering("a", folder)...)
	bare.fails(exitInvalid, "cannot be a node's name", "cluster", "certs", "--dir", t.TempDir(), "a b")
	open, err := sqlite.Open(t.Context(), file)
	Must(t, err)
	store.fails(exitRefused, "the file is in use", founding("a", folder)...)
	Must(t, open.Close())
	store.ok(founding("a", folder)...)
	store.fails(exitRefused, "import into an empty one", founding("a", folder)...)
	bare.fails(exitInvalid, "is the folder of node a", recovering("b", folder)...)

	Must(t, listener.Close())
	node, err := cluster.Open(t.Context(), cluster.Config{
		Node: "a", Dir: folder, Peers: map[string]string{"a": address}, Logger: slog.New(slog.DiscardHandler),
	})
	Must(t, err)
	defer func() { Must(t, node.Close()) }()
	bare.fails(exitRefused, "in use by a running node: stop it first\n", recovering("a", folder)...)
	store.fails(exitRefused, "in use by a running node", founding("a", folder)...)
}

func TestASelfStopShowsItsErrorOnce(t *testing.T) {
	now := time.Now()
	for reason, want := range map[string]string{"no such account": "on item 7", "maintenance": "maintenance"} {
		said := strings.Join(troubleOf(ops.Status{
			Name: "Pay", State: ops.StateStopped,
			StoppedBy:   &ops.Stoppage{By: "Pay", Reason: reason, At: now},
			LastFailure: &ops.Failure{Error: "no such account", Item: "7", At: now},
		}, now, ""), "\n")
		Equal(t, "how often the error is shown", strings.Count(said, "no such account"), 1)
		contains(t, said, want)
	}
}

func TestARetryOrACancelSaysWhatItLacks(t *testing.T) {
	s := shell{t: t}
	s.fails(exitInvalid, "say what to retry", "retry", "Call")
	s.fails(exitInvalid, "say what to retry", "retry", "Call", "")
	s.fails(exitInvalid, "one item or many", "retry", "Call", "order-1", "--all")
	s.fails(exitInvalid, "one item or many", "retry", "Call", "order-1", "--matching", "down")
	s.fails(exitInvalid, "--matching has no text", "retry", "Call", "--matching", "")
	s.fails(exitInvalid, "--matching has no text", "retry", "Call", "--all", "--matching=")
	s.fails(exitInvalid, "cancel needs --reason", "cancel", "Call", "order-1")
	s.fails(exitInvalid, "<item>", "cancel", "Call", "--reason", "withdrawn")
}
