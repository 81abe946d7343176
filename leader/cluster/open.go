package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net"
	"sync"
	"time"

	"github.com/duly-go/duly/internal/eventlog"
	"github.com/hashicorp/raft"
)

// Open starts a node. It returns without waiting for a leader or for the other
// nodes: local reads work at once, and Head and Append once there is a quorum.
// The context has no hold on the node once that is returned.
//
// A folder that is in use or is another node's, and a peer list, certificate or
// folder that the running peers contradict, are refused with nothing changed.
func Open(ctx context.Context, config Config) (*Node, error) {
	return open(ctx, config, surroundings{
		listen:         net.Listen,
		dial:           (&net.Dialer{}).DialContext,
		compactEntries: compactEntries,
	})
}

// surroundings are what a test of faults has to replace.
type surroundings struct {
	listen         func(network, address string) (net.Listener, error)
	dial           func(ctx context.Context, network, address string) (net.Conn, error)
	compactEntries uint64
	// commitReminder, if set, is how often raft repeats the commit index to an idle follower.
	commitReminder time.Duration
	// wrapLog, if set, stands between the node and the file of its raft log.
	wrapLog func(raft.LogStore) raft.LogStore
}

func open(ctx context.Context, config Config, world surroundings) (*Node, error) {
	config = config.withDefaults()
	if err := cmp.Or(config.check(), ctx.Err()); err != nil {
		return nil, fmt.Errorf("open cluster node: %w", err)
	}
	n := newNode(config, world)
	if err := n.start(ctx, world); err != nil {
		_ = n.stop()
		return nil, fmt.Errorf("open cluster node %s: %w", config.Node, err)
	}
	return n, nil
}

func newNode(config Config, world surroundings) *Node {
	n := &Node{config: config, opened: time.Now(), service: newCrew(), crew: newCrew(), started: make(chan struct{})}
	n.close = sync.OnceValue(n.leave)
	unborn := newIdentity(config.Node)
	n.client = &client{config: config, dial: world.dial, self: func() identity {
		if n.folder == nil || n.folder.identity().ID == "" {
			return unborn
		}
		return n.folder.identity()
	}}
	n.transport = newTransport(n)
	n.reads = &rounds[uint64]{crew: n.service, ask: n.askReadIndex}
	n.claims = &claims{node: n}
	first := &reign{}
	first.ctx, first.end = context.WithCancel(n.crew.ctx)
	n.reign.Store(first)
	n.contact.Store(&contact{err: errNoLeader})
	return n
}

// start makes every check before it makes any change.
func (n *Node) start(ctx context.Context, world surroundings) error {
	existing, err := hasNode(n.config.Dir)
	if err != nil {
		return err
	}
	if existing {
		if err := n.inspectFolder(ctx); err != nil {
			return err
		}
	}
	sightings, err := n.client.survey(ctx)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	listener, err := world.listen("tcp", n.config.Listen)
	if err != nil {
		return fmt.Errorf("%w: this node's address must be free and on this machine, or else set Config.Listen", err)
	}
	if err := n.startRaft(ctx, world, sightings); err != nil {
		listener.Close()
		return err
	}
	n.serve(listener)
	n.crew.spawn(func() { n.lead(n.crew.ctx) })
	n.crew.spawn(func() { n.compact(n.service.ctx, world.compactEntries) })
	n.service.spawn(func() { n.belong(n.service.ctx) })
	n.service.spawn(func() { n.keepInTouch(n.service.ctx) })
	n.service.spawn(func() { n.proposer.run(n.service.ctx) })
	return nil
}

func (n *Node) inspectFolder(ctx context.Context) (err error) {
	if n.folder, err = openFolder(n.crew.ctx, n.config); err != nil {
		return err
	}
	self := n.folder.identity()
	if self.ID == "" {
		return nil
	}
	if err := self.checkName(n.config); err != nil {
		return err
	}
	_, unconnected := raft.NewInmemTransport("")
	members, err := raft.GetConfiguration(n.raftConfig(self.ID), nil, n.folder, n.folder, markers{n.folder}, unconnected)
	if err != nil {
		return err
	}
	if err := checkRestartList(n.config, members.Servers); err != nil {
		return err
	}
	if exists(n.folder.eventsPath()) {
		return n.openEvents(ctx)
	}
	return nil
}

func (n *Node) openEvents(ctx context.Context) error {
	file, state, err := n.folder.openEvents(ctx)
	if err != nil {
		return err
	}
	n.machine = &machine{node: n, file: file, disk: newDisk(n.crew.ctx, n.config, file.Path())}
	n.machine.state.Store(&state)
	if own := n.folder.identity().Cluster; state.Cluster != "" && state.Cluster != own {
		return fmt.Errorf("%s is from cluster %s, but the folder belongs to %q: delete the file to have it fetched anew, or finish an interrupted recovery",
			file.Path(), state.Cluster, own)
	}
	return nil
}

func (n *Node) startRaft(ctx context.Context, world surroundings, sightings []sighting) (err error) {
	if n.folder == nil {
		if err := n.inspectFolder(ctx); err != nil {
			return err
		}
	}
	if world.wrapLog != nil {
		n.folder.log = world.wrapLog(n.folder.log)
	}
	// The clock keeps runs rising even if the folder was put back from a backup.
	self := n.client.self()
	self.Run = max(self.Run+1, time.Now().UnixNano())
	stopRetrying := context.AfterFunc(ctx, n.crew.cancel)
	if err = n.folder.become(self); err == nil {
		err = n.folder.dropSuperseded()
	}
	if stopRetrying(); cmp.Or(err, ctx.Err()) != nil {
		return cmp.Or(err, ctx.Err())
	}
	n.id, n.run = self.ID, self.Run
	n.proposer = &proposer{node: n, last: eventlog.WriteID{Writer: string(n.id), Run: n.run}}
	removeScratchFiles(n.config.Dir)
	if n.machine == nil {
		if err := n.openEvents(ctx); err != nil {
			return err
		}
	}
	behind := n.machine.applied() < n.folder.marker().Index && n.mend(ctx, answering(sightings)) != nil

	settings := n.raftConfig(n.id)
	settings.CommitTimeout = cmp.Or(world.commitReminder, n.config.pulseInterval())
	if n.raft, err = raft.NewRaft(settings, n.machine, n.folder, n.folder, markers{n.folder}, n.transport); err != nil {
		return err
	}
	close(n.started)
	n.raft.RegisterObserver(raft.NewObserver(nil, false, func(*raft.Observation) bool {
		n.noticeLeader()
		return false
	}))
	n.noticeLeader()
	if behind {
		n.crew.spawn(func() { _ = n.machine.disk.write(0, func() error { return n.mend(n.crew.ctx, n.members()) }) })
	}
	return nil
}

func (n *Node) raftConfig(id raft.ServerID) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = id
	c.Logger = raftLogger(n.config.Logger)
	c.HeartbeatTimeout = n.config.ElectionTimeout
	c.ElectionTimeout = n.config.ElectionTimeout
	c.LeaderLeaseTimeout = n.config.ElectionTimeout
	c.MaxAppendEntries = 16 // an entry is already a batch, and may be large
	c.SnapshotThreshold = math.MaxUint64
	c.NoSnapshotRestoreOnStart = true
	c.ShutdownOnRemove = false
	c.NoLegacyTelemetry = true
	return c
}
