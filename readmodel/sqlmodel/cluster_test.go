package sqlmodel_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/leader/cluster"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

func openCluster(t *testing.T) (nodes []*cluster.Node) {
	names, peers := []string{"a", "b", "c"}, map[string]string{}
	var reserved []net.Listener
	for _, name := range names {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		apptest.Must(t, err)
		peers[name], reserved = listener.Addr().String(), append(reserved, listener)
	}
	for i, name := range names {
		apptest.Must(t, reserved[i].Close())
		node, err := cluster.Open(t.Context(), cluster.Config{
			Node: name, Peers: peers, Dir: t.TempDir(), Bootstrap: true,
			Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler),
		})
		apptest.Must(t, err)
		t.Cleanup(func() { node.Close() })
		nodes = append(nodes, node)
	}
	return nodes
}

func TestASharedModelMovesOnWhenItsNodeLeaves(t *testing.T) {
	s := newSite(t, sqlmodel.Shared, openPostgres(t))
	nodes := openCluster(t)
	var instances []instance
	for _, node := range nodes {
		s.store = node
		instances = append(instances, s.start(duly.Config{}))
	}
	var want []string
	addThroughEach := func(job string) {
		for _, i := range instances {
			want = append(want, job)
			result, err := i.Execute(t.Context(), dcb.Raise(added{Job: job}), dcb.WithKey(idempotency.NewKey(job).WithInt(len(want))))
			apptest.Must(t, err)
			jobs, err := i.jobsAt(t.Context(), result.Position)
			apptest.Must(t, err)
			apptest.Same(t, "the rows", jobs, want...)
		}
	}
	addThroughEach("before")
	holder := instances[0].Status("Jobs").Holder
	leaver := max(0, slices.IndexFunc(nodes, func(node *cluster.Node) bool { return node.NodeName() == holder }))
	apptest.Must(t, errors.Join(instances[leaver].Stop(context.Background()), nodes[leaver].Close()))
	instances = slices.Delete(instances, leaver, leaver+1)
	addThroughEach("after")
}
