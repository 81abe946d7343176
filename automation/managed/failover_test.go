package managed_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/leader/cluster"
	"github.com/duly-go/duly/ops"
)

// patience only keeps a broken test from hanging.
const patience = 90 * time.Second

// live starts an instance in real time.
func live(t *testing.T, store duly.Backend, definition managed.Definition[string]) *instance {
	t.Helper()
	list := managed.New(name, definition)
	app := apptest.Build(t, store, duly.Config{}, list)
	apptest.Must(t, app.Start(t.Context()))
	return &instance{App: app, t: t, store: store, definition: definition, list: list}
}

// ask stores an event once, however long the cluster takes to find a leader.
func (i *instance) ask(event asked) {
	i.t.Helper()
	ctx, cancel := context.WithTimeout(i.t.Context(), patience)
	defer cancel()
	for {
		_, err := i.Execute(ctx, dcb.Raise(event), dcb.WithKey(idempotency.NewKey("ask", event.Job, event.Note)))
		if err == nil || ctx.Err() != nil {
			apptest.Must(i.t, err)
			return
		}
	}
}

// await looks at the list after each write, until it shows the rows.
func (i *instance) await(want ...string) []managed.Row[string] {
	i.t.Helper()
	ctx, cancel := context.WithTimeout(i.t.Context(), patience)
	defer cancel()
	var rows []managed.Row[string]
	for seen := dcb.Position(-1); ; {
		var err error
		if seen, err = i.store.Wait(ctx, seen); err != nil {
			i.t.Fatalf("%v: the rows are %q, want %q", err, summaries(rows), want)
		}
		if rows = allRows(i.t, i.list, "", 0); slices.Equal(summaries(rows), want) {
			return rows
		}
	}
}

func threeNodes(t *testing.T) []*cluster.Node {
	names, peers := []string{"one", "two", "three"}, map[string]string{}
	var reserved []net.Listener
	for _, node := range names {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		apptest.Must(t, err)
		peers[node], reserved = listener.Addr().String(), append(reserved, listener)
	}
	var nodes []*cluster.Node
	for i, node := range names {
		apptest.Must(t, reserved[i].Close())
		opened, err := cluster.Open(
			t.Context(),
			cluster.Config{Node: node, Peers: peers, Dir: t.TempDir(), Bootstrap: true, Logger: slog.New(slog.DiscardHandler)},
		)
		apptest.Must(t, err)
		t.Cleanup(func() { _ = opened.Close() })
		nodes = append(nodes, opened)
	}
	// Nothing signals that a member has got its vote.
	for tick, deadline := time.Tick(20*time.Millisecond), time.Now().Add(patience); (<-tick).Before(deadline); {
		status, err := nodes[0].ClusterStatus(t.Context())
		if err == nil && len(status.Members) == len(names) &&
			!slices.ContainsFunc(status.Members, func(m ops.ClusterMember) bool { return !m.Voter }) {
			return nodes
		}
	}
	t.Fatal("the cluster did not form")
	return nil
}

func TestTheRowsAreTheSameAfterAClusterFailover(t *testing.T) {
	var (
		calls   apptest.List[item]
		apps    []*instance
		nodes   = threeNodes(t)
		calling = make(chan int, 100)
		gone    = make(chan struct{})
	)
	for i, node := range nodes {
		definition := translating(&calls, func(ctx context.Context, item item) (string, error) {
			switch item.ID {
			case "failed":
				return refuse(ctx, item)
			case "cut":
				calling <- i
				select {
				case <-gone:
				case <-ctx.Done():
					return "", ctx.Err()
				}
			}
			return answer(ctx, item)
		})
		definition.Backoff, definition.HandleTimeout = automation.Backoff(time.Hour, time.Hour), time.Hour
		definition.OnAnswer = func(item item, answer string) dcb.Command {
			if item.ID == "parked" {
				return failing(dcb.Reject("closed"))
			}
			return dcb.Raise(sent{item.ID, answer})
		}
		apps = append(apps, live(t, node, definition))
	}
	for _, id := range []string{"completed", "parked", "failed", "cut"} {
		apps[0].ask(asked{id, "first"})
	}
	const (
		failed    = "failed failed, attempt 1 of 3: down"
		parked    = "parked abandoned, attempt 1 of 3: Gateway has answered, but its command did not go through: closed"
		completed = "completed completed, attempt 1 of 3"
	)
	before := apps[0].await(failed, "cut processing, attempt 1 of 3", parked, completed)

	holder := <-calling
	apptest.Must(t, nodes[holder].Close())
	close(gone)
	survivors := slices.Delete(apps, holder, holder+1)
	survivors[0].ask(asked{"completed", "second"})
	survivors[1].ask(asked{"later", "first"})
	for _, app := range survivors {
		after := app.await(failed, "later completed, attempt 1 of 3", "cut completed, attempt 1 of 3", parked, completed)
		sameRows(t, "after the failover", slices.Delete(after, 1, 3), slices.Concat(before[:1], before[2:]))
		apptest.Same(
			t,
			"the results",
			apptest.Payloads[sent](t, app.store),
			sent{"completed", "ref-completed"},
			sent{"cut", "ref-cut"},
			sent{"later", "ref-later"},
		)
	}
	for _, call := range calls.All() {
		apptest.Equal(t, "the key", call.Key.String(), fmt.Sprintf("Jobs:%s@%s", call.ID, survivors[0].row(call.ID).Event))
	}
}

func TestAProcessKilledInItsCallIsFollowedUnderTheSameKey(t *testing.T) {
	const victimsFile = "MANAGED_TEST_VICTIM"
	open := func(path string) duly.Backend {
		backend, err := sqlite.Open(t.Context(), path)
		apptest.Must(t, err)
		t.Cleanup(func() { apptest.Must(t, backend.Close()) })
		return backend
	}
	var calls apptest.List[item]
	if path := os.Getenv(victimsFile); path != "" {
		victim := live(t, open(path), translating(&calls, func(ctx context.Context, item item) (string, error) {
			fmt.Print(item.Key)
			if self, err := os.FindProcess(os.Getpid()); err == nil {
				_ = self.Kill()
			}
			return hang(ctx, item)
		}))
		victim.ask(asked{"a", "note"})
		victim.await("its own end")
	}

	path := filepath.Join(t.TempDir(), "test.db")
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimsFile+"="+path)
	firstKey, err := victim.Output()
	if err == nil {
		t.Fatal("the process survived")
	}
	app := live(t, open(path), translating(&calls, answer))
	app.await("a completed, attempt 1 of 3")
	apptest.Equal(t, "the second key", calls.All()[0].Key.String(), string(firstKey))
	apptest.Same(t, "the results", apptest.Payloads[sent](t, app.store), sent{"a", "ref-a"})
}
