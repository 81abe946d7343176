package console_test

import (
	"log/slog"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/leader/cluster"
	"github.com/duly-go/duly/ops"
)

// threeNodes opens a cluster of bank-1, bank-2 and bank-3, and returns once all vote.
func threeNodes(t *testing.T) []*cluster.Node {
	names, peers := []string{"bank-1", "bank-2", "bank-3"}, map[string]string{}
	var reserved []net.Listener
	for _, name := range names {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		apptest.Must(t, err)
		peers[name], reserved = listener.Addr().String(), append(reserved, listener)
	}
	for _, listener := range reserved {
		apptest.Must(t, listener.Close())
	}
	var nodes []*cluster.Node
	for _, name := range names {
		node, err := cluster.Open(t.Context(), cluster.Config{
			Node: name, Peers: peers, Dir: t.TempDir(), Bootstrap: true, Logger: slog.New(slog.DiscardHandler),
		})
		apptest.Must(t, err)
		t.Cleanup(func() { _ = node.Close() })
		nodes = append(nodes, node)
	}
	eventually(t, "three voters", func() bool {
		status, err := nodes[0].ClusterStatus(t.Context())
		voters := 0
		for _, member := range status.Members {
			if member.Voter && member.Reachable {
				voters++
			}
		}
		return err == nil && voters == len(names)
	})
	return nodes
}

type logLines struct{ apptest.List[string] }

func (l *logLines) Write(line []byte) (int, error) {
	l.Add(string(line))
	return len(line), nil
}

func TestAClusterIsShownShrunkAndUnreadyWithoutAQuorum(t *testing.T) {
	t.Parallel()
	nodes, log := threeNodes(t), &logLines{}
	c := connect(t, apptest.Build(t, nodes[0], duly.Config{Logger: slog.New(slog.NewTextHandler(log, nil))}).App, asAlice)
	members := func() int {
		return len(answered[ops.Cluster](t, http.StatusOK, c.get(consoleapi.RouteCluster)).Members)
	}
	apptest.Equal(t, "members", members(), 3)
	eventually(t, "readiness", func() bool { return c.get(consoleapi.RouteReady).Code == http.StatusOK })

	refused(t, c.post(consoleapi.RouteRemovals, `{"member":"bank-3"}`), consoleapi.Invalid, "reason")
	refused(t, c.post(consoleapi.RouteRemovals, `{"member":"bank-9","reason":"typo"}`), consoleapi.Invalid, "bank-3")
	apptest.Must(t, nodes[2].Close())
	eventually(t, "the removal", func() bool { // an election may get in its way
		c.post(consoleapi.RouteRemovals, `{"member":"bank-3","reason":"disk died"}`)
		return members() == 2
	})
	if logged := strings.Join(log.All(), ""); !strings.Contains(logged, `member=bank-3 by=on-call reason="disk died"`) {
		t.Errorf("the log lacks who and why:\n%s", logged)
	}

	apptest.Must(t, nodes[1].Close())
	eventually(t, "the loss of readiness", func() bool { return c.get(consoleapi.RouteReady).Code == http.StatusServiceUnavailable })
	for _, route := range []string{consoleapi.RouteHealth, consoleapi.RouteStatus, consoleapi.RouteEvents, consoleapi.RouteCluster} {
		apptest.Equal(t, route, c.get(route).Code, http.StatusOK)
	}
}

func TestOneMachineHasNoCluster(t *testing.T) {
	c := connect(t, idleApp(t), asAlice)
	refused(t, c.get(consoleapi.RouteCluster), consoleapi.NotClustered, "one machine")
	refused(t, c.post(consoleapi.RouteRemovals, `{"member":"a","reason":"r"}`), consoleapi.NotClustered, "one machine")
}

func TestTheConsoleLinksNoBackend(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	apptest.Must(t, err)
	for _, name := range []string{"hashicorp", "sqlite3"} {
		if strings.Contains(string(linked), name) {
			t.Errorf("it links %s", name)
		}
	}
}
