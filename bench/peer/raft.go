package peer

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// Raft is a cluster of hashicorp/raft nodes on loopback TCP, with their logs in
// Bolt and a state machine that only counts.
type Raft struct{ nodes []*raftNode }

type raftNode struct {
	*raft.Raft
	log       *raftboltdb.BoltStore
	transport *raft.NetworkTransport
	machine   counter
}

// OpenRaft starts a new cluster in dir. It does not wait for a leader.
func OpenRaft(dir string, size int) (*Raft, error) {
	r := &Raft{}
	var members raft.Configuration
	for i := range size {
		node, id := &raftNode{}, raft.ServerID(strconv.Itoa(i))
		r.nodes = append(r.nodes, node)
		if err := node.start(dir, id); err != nil {
			return nil, errors.Join(err, r.Close())
		}
		members.Servers = append(members.Servers, raft.Server{ID: id, Address: node.transport.LocalAddr()})
	}
	if err := r.nodes[0].BootstrapCluster(members).Error(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (n *raftNode) start(dir string, id raft.ServerID) (err error) {
	n.log, err = raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(dir, fmt.Sprintf("raft-%s.db", id)),
		BoltOptions: &bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	if err != nil {
		return err
	}
	cached, err := raft.NewLogCache(1024, n.log)
	if err != nil {
		return err
	}
	n.transport, err = raft.NewTCPTransport("127.0.0.1:0", nil, 3, 10*time.Second, io.Discard)
	if err != nil {
		return err
	}
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput, config.BatchApplyCh = id, io.Discard, true
	config.SnapshotInterval = time.Hour
	config.LeaderLeaseTimeout = config.HeartbeatTimeout // a busy machine is no reason to step down
	n.Raft, err = raft.NewRaft(config, &n.machine, cached, n.log, raft.NewDiscardSnapshotStore(), n.transport)
	return err
}

// Leader returns a function that commits one entry on the leader, or nil while
// there is none.
func (r *Raft) Leader() func(entry []byte) error {
	for _, node := range r.nodes {
		if node.State() == raft.Leader {
			return func(entry []byte) error { return node.Apply(entry, 0).Error() }
		}
	}
	return nil
}

// Applied returns how many entries the slowest node has applied.
func (r *Raft) Applied() int {
	least := r.nodes[0].machine.applied.Load()
	for _, node := range r.nodes {
		least = min(least, node.machine.applied.Load())
	}
	return int(least)
}

// Close stops the nodes and closes their files.
func (r *Raft) Close() (err error) {
	for _, node := range r.nodes {
		if node.Raft != nil {
			err = errors.Join(err, node.Shutdown().Error())
		}
		if node.transport != nil {
			err = errors.Join(err, node.transport.Close())
		}
		if node.log != nil {
			err = errors.Join(err, node.log.Close())
		}
	}
	return err
}

type counter struct{ applied atomic.Int64 }

func (c *counter) Apply(*raft.Log) any               { return c.applied.Add(1) }
func (*counter) Snapshot() (raft.FSMSnapshot, error) { return nil, errors.ErrUnsupported }
func (*counter) Restore(io.ReadCloser) error         { return errors.ErrUnsupported }
