package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/ops"
	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/raft"
)

// await polls, for states whose changes nothing signals.
func (f *fleet) await(what string, reached func() bool) {
	f.Helper()
	for !reached() {
		if !sleep(f.ctx, nil, 10*time.Millisecond) {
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

// acquireAsync returns where the lease will arrive.
func (f *fleet) acquireAsync(name, lease string, spread bool) <-chan leader.Lease {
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
	return receive(f, name+" gets lease "+lease, f.acquireAsync(name, lease, false))
}

func (f *fleet) awaitClaims(name string, count int) {
	f.Helper()
	f.await(name+" has made its claims", func() bool {
		claims, _ := f.node(name).claims.list()
		return len(claims) == count
	})
}

// awaitKeepalives waits until the leader has heard so many more keepalives from every running node.
func (f *fleet) awaitKeepalives(count int64) {
	f.Helper()
	heard := func(name string) int64 {
		l := f.node(f.leader()).leaderState.Load()
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.member(f.node(name).id).last.Sequence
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
