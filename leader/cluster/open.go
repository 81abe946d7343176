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
	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

// Open starts a node. It returns without waiting for a leader or for the other
// nodes: local reads work at once, and Head and Append once there is a quorum.
// The context has no hold on the node once that is returned.
//
// A folder that is in use or is another node's, and a peer list, certificate or
// folder that the running peers contradict, are refused with nothing changed.
func Open(ctx context.Context, config Config) (*Node, error) {
	return open(ctx, config, environment{
		listen:         net.Listen,
		dial:           (&net.Dialer{}).DialContext,
		compactEntries: compactEntries,
	})
}

// An environment is what a test of faults has to replace.
type environment struct {
	listen         func(network, address string) (net.Listener, error)
	dial           rpc.DialFunc
	compactEntries uint64
	// commitTimeout, if set, is how often raft repeats the commit index to an idle follower.
	commitTimeout time.Duration
	// wrapLog, if set, stands between the node and the file of its raft log.
	wrapLog func(raft.LogStore) raft.LogStore
}

func open(ctx context.Context, config Config, env environment) (*Node, error) {
	config = config.withDefaults()
	if err := cmp.Or(config.check(), ctx.Err()); err != nil {
		return nil, fmt.Errorf("open cluster node: %w", err)
	}
	n := newNode(config, env)
	if err := n.start(ctx, env); err != nil {
		_ = n.stop()
		return nil, fmt.Errorf("open cluster node %s: %w", config.Node, err)
	}
	return n, nil
}

func newNode(config Config, env environment) *Node {
	n := &Node{
		config: config, opened: time.Now(),
		serviceTasks: newTaskGroup(), raftTasks: newTaskGroup(), raftStarted: make(chan struct{}),
	}
	n.close = sync.OnceValue(n.handOverAndStop)
	n.freshIdentity = newIdentity(config.Node)
	n.client = newClient(config, env.dial, n.identity)
	n.transport = newTransport(n)
	n.readIndex = &coalescer[uint64]{tasks: n.serviceTasks, call: n.askReadIndex}
	n.claims = &claims{node: n}
	first := &leaderView{}
	first.ctx, first.cancel = context.WithCancel(n.raftTasks.ctx)
	n.leaderView.Store(first)
	n.lastKeepalive.Store(&keepaliveResult{err: errNoLeader})
	return n
}

// identity is that of the folder, or the one that a new folder will get.
func (n *Node) identity() identity {
	if n.folder == nil || n.folder.identity().ID == "" {
		return n.freshIdentity
	}
	return n.folder.identity()
}

// start makes every check before it makes any change.
func (n *Node) start(ctx context.Context, env environment) error {
	existing, err := hasNode(n.config.Dir)
	if err != nil {
		return err
	}
	if existing {
		if err := n.inspectFolder(ctx); err != nil {
			return err
		}
	}
	probes, err := n.probePeers(ctx)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	listener, err := env.listen("tcp", n.config.Listen)
	if err != nil {
		return fmt.Errorf("%w: this node's address must be free and on this machine, or else set Config.Listen", err)
	}
	if err := n.startRaft(ctx, env, probes); err != nil {
		listener.Close()
		return err
	}
	n.serve(listener)
	n.raftTasks.spawn(func() { n.leaderLoop(n.raftTasks.ctx) })
	n.raftTasks.spawn(func() { n.compactLoop(n.serviceTasks.ctx, env.compactEntries) })
	n.serviceTasks.spawn(func() { n.joinLoop(n.serviceTasks.ctx) })
	n.serviceTasks.spawn(func() { n.keepaliveLoop(n.serviceTasks.ctx) })
	n.serviceTasks.spawn(func() { n.proposer.run(n.serviceTasks.ctx) })
	return nil
}

func (n *Node) inspectFolder(ctx context.Context) (err error) {
	if n.folder, err = openFolder(n.raftTasks.ctx, n.config); err != nil {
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
	members, err := raft.GetConfiguration(n.raftConfig(self.ID), nil, n.folder, n.folder, markerStore{n.folder}, unconnected)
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
	n.machine = &stateMachine{node: n, file: file, disk: newDisk(n.raftTasks.ctx, n.config, file.Path())}
	n.machine.state.Store(&state)
	if own := n.folder.identity().Cluster; state.Cluster != "" && state.Cluster != own {
		return fmt.Errorf("%s is from cluster %s, but the folder belongs to %q: "+
			"delete the file to have it fetched anew, or finish an interrupted recovery",
			file.Path(), state.Cluster, own)
	}
	return nil
}

func (n *Node) startRaft(ctx context.Context, env environment, probes []probe) (err error) {
	if n.folder == nil {
		if err := n.inspectFolder(ctx); err != nil {
			return err
		}
	}
	if env.wrapLog != nil {
		n.folder.log = env.wrapLog(n.folder.log)
	}
	// The clock keeps runs rising even if the folder was put back from a backup.
	self := n.identity()
	self.Run = max(self.Run+1, time.Now().UnixNano())
	stopRetrying := context.AfterFunc(ctx, n.raftTasks.cancel)
	if err = n.folder.setIdentity(self); err == nil {
		err = n.folder.dropSuperseded()
	}
	stopRetrying()
	if cmp.Or(err, ctx.Err()) != nil {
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
	behind := n.machine.applied() < n.folder.marker().Index
	if behind {
		err := n.restoreFromPeers(ctx, answering(probes))
		behind = err != nil
	}

	settings := n.raftConfig(n.id)
	settings.CommitTimeout = cmp.Or(env.commitTimeout, n.config.keepaliveInterval())
	if n.raft, err = raft.NewRaft(settings, n.machine, n.folder, n.folder, markerStore{n.folder}, n.transport); err != nil {
		return err
	}
	close(n.raftStarted)
	n.raft.RegisterObserver(raft.NewObserver(nil, false, func(*raft.Observation) bool {
		n.updateLeaderView()
		return false
	}))
	n.updateLeaderView()
	if behind {
		n.raftTasks.spawn(func() {
			_ = n.machine.disk.write(0, func() error { return n.restoreFromPeers(n.raftTasks.ctx, n.members()) })
		})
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
