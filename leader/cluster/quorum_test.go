package cluster

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/hashicorp/raft"
)

func TestNodeWithoutQuorumStartsReadsAndFailsWritesInTime(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	app := f.deploy("b", deployment{})
	app.request("job")
	app.awaitEchoed(1)
	f.must(app.Stop(f.ctx))
	stored := f.append("b", keyed("key"))
	for _, name := range f.names() {
		f.kill(name)
	}

	b := f.start("b", timeout(200*time.Millisecond))
	found, err := b.Lookup(f.ctx, "key", "")
	f.must(err)
	wantEqual(t, "the lookup", found.Events, stored.Events)
	f.deploy("b", deployment{holdNoLeases: true}).awaitEchoed(1)
	status := f.status("b")
	if status.Leader != "" || !strings.Contains(status.Problem, "no leader") || len(status.Members) != 3 || len(status.Leases) != 2 {
		t.Errorf("the status is %+v", status)
	}

	_, err = b.Head(context.Background())
	wantError(t, err, dcb.ErrUnavailable, "no leader")
	_, err = b.Append(context.Background(), note("refused"))
	wantError(t, err, dcb.ErrUnavailable, "no leader")
	if errors.Is(err, dcb.ErrOutcomeUnknown) {
		t.Errorf("%v is also an unknown outcome", err)
	}
	wantError(t, b.RemoveMember(context.Background(), "c"), dcb.ErrUnavailable)

	f.start("a")
	wantEqual(t, "the head once there is a quorum", f.head("a"), stored.Position)
}

func TestDeposedLeaderGivesNoStaleHead(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	f.commonLog()
	f.isolate("a")
	f.elect("b")
	stored := f.append("b", note("news"))

	ctx, cancel := context.WithTimeout(f.ctx, 300*time.Millisecond)
	defer cancel()
	_, err := f.node("a").Head(ctx)
	wantError(t, err, dcb.ErrUnavailable)
	f.network.heal()
	wantEqual(t, "the head", f.head("a"), stored.Position)
}

func TestHeadShowsOtherNodesWritesAndBookmarks(t *testing.T) {
	t.Parallel()
	// Without raft's own reminders, a follower learns of a commit at once or never.
	f := startFleet(t, manualElections, func(_ *Config, s *environment) { s.commitTimeout = time.Hour })
	for i := range dcb.Position(30) {
		writer, reader := f.names()[i%3], f.names()[(i+1+i/15)%3]
		move := &dcb.BookmarkMove{Name: "bookmark", From: i - 1, To: i}
		f.append(writer, dcb.AppendRequest{Bookmark: move})
		f.head(reader)
		bookmarks, err := f.node(reader).Bookmarks(f.ctx)
		f.must(err)
		wantEqual(t, "the bookmark", bookmarks["bookmark"], i)
	}
}

func TestWriteInDoubtIsSentAgainAndLandsOnce(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	move := func(from, to dcb.Position) dcb.AppendRequest {
		return dcb.AppendRequest{Bookmark: &dcb.BookmarkMove{Name: "bookmark", From: from, To: to}}
	}
	f.append("b", move(dcb.NoBookmark, 0))
	f.head("b")
	f.network.hold("a", "b")
	type outcome struct {
		results []dcb.Result
		err     error
	}
	returned := make(chan outcome, 1)
	go func() {
		results, err := f.node("b").Append(f.ctx, move(0, 1), note("no key"))
		returned <- outcome{results, err}
	}()
	_, err := f.node("c").Wait(f.ctx, 0)
	f.must(err)
	f.append("c", move(1, 0)) // so that the write would be taken again

	// The sender has heard nothing, and turns to a new leader while its file is held up.
	unlock := f.lockEvents("b")
	f.isolate("a")
	f.elect("c")
	f.await("the write is in the log twice", func() bool { return f.countWrites("c") == 4 })
	unlock()
	got := receive(f, "Append returns", returned)
	f.must(got.err)
	f.network.heal()
	wantEqual(t, "the log", f.commonLog(), got.results[1].Events)
	bookmarks, err := f.node("b").Bookmarks(f.ctx)
	f.must(err)
	wantEqual(t, "the bookmark", bookmarks["bookmark"], 0)
}

func (f *fleet) countWrites(name string) (count int) {
	n := f.node(name)
	for index := range n.raft.LastIndex() {
		var entry raft.Log
		f.must(n.folder.GetLog(index+1, &entry))
		if change, err := decodeEntry(entry.Data); entry.Type == raft.LogCommand && err == nil {
			count += len(change.Appends)
		}
	}
	return count
}

func TestWriteInDoubtAtItsDeadlineSaysSo(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	f.head("b")
	f.network.hold("a", "b")
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	failed := make(chan error, 1)
	go func() {
		_, err := f.node("b").Append(ctx, keyed("key"))
		failed <- err
	}()
	_, err := f.node("c").Wait(f.ctx, 0)
	f.must(err)

	queued, giveUp := context.WithTimeout(f.ctx, 100*time.Millisecond)
	defer giveUp()
	_, err = f.node("b").Append(queued, note("never sent"))
	wantError(t, err, dcb.ErrUnavailable)
	cancel()
	wantError(t, receive(f, "Append returns", failed), dcb.ErrOutcomeUnknown, "context canceled")

	f.network.heal()
	wantEqual(t, "the repeat is a duplicate", f.append("b", keyed("key")).Duplicate, true)
	wantEqual(t, "the number of events", len(f.commonLog()), 1)
}

func TestErrorsAreTheSameOnEveryNode(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	first := keyed("key")
	first.Fingerprint = "first"
	f.append("a", first)
	for kind, request := range map[error]dcb.AppendRequest{
		dcb.ErrConflict:          {Condition: &dcb.Condition{Query: dcb.All()}},
		dcb.ErrInvalid:           {Condition: &dcb.Condition{Query: dcb.All(), After: 9}},
		dcb.ErrFenced:            {Fence: dcb.Fence{Lease: "lease", Token: 1}},
		dcb.ErrBookmarkMoved:     {Bookmark: &dcb.BookmarkMove{Name: "bookmark"}},
		idempotency.ErrKeyReused: {Key: "key", Fingerprint: "second"},
	} {
		_, own := f.node("a").Append(f.ctx, request)
		wantError(t, own, kind)
		_, forwarded := f.node("b").Append(f.ctx, request)
		wantError(t, forwarded, kind, own.Error())
	}
}

func largestAppend() dcb.AppendRequest {
	event := dcb.Record{Envelope: dcb.Envelope{Type: "E"}, Data: bytes.Repeat([]byte("1"), dcb.MaxPayloadBytes-1)}
	return dcb.AppendRequest{Events: slices.Repeat([]dcb.Record{event}, dcb.MaxAppendBytes/dcb.MaxPayloadBytes)}
}

func TestHeartbeatsOvertakeTheLargestAppend(t *testing.T) {
	t.Parallel()
	disks := &logDisks{}
	f := directFleet(t, manualElections, disks.option)
	a, term := f.node("a"), f.status("a").Term
	repair := disks.damage(t, "c", errHang)
	stored := f.append("b", largestAppend())
	f.await("node c is storing the entry", func() bool {
		d := f.node("c").folder.disk
		d.mu.Lock()
		defer d.mu.Unlock()
		return len(d.writes) > 0
	})
	busySince := time.Now()
	f.await("node c takes a heartbeat meanwhile", func() bool { return f.node("c").raft.LastContact().After(busySince) })
	repair()
	wantEqual(t, "the head", f.head("c"), stored.Position)
	wantEqual(t, "the term", a.raft.CurrentTerm(), term)
}
