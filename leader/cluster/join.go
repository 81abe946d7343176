package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/raft"
)

// joinLoop gets an empty node into a cluster. After that it finds out why the
// node has no leader, whenever it has none.
func (n *Node) joinLoop(ctx context.Context) {
	for logged := ""; ; {
		var joinErr error
		pause := n.config.expiry()
		if n.raft.LastIndex() == 0 {
			joinErr, pause = n.foundOrJoin(ctx), n.config.keepaliveInterval()
		} else if n.leaderView.Load().leader.ID == "" {
			_, joinErr = n.probePeers(ctx)
		}
		n.joinFailure.Store(&joinErr)
		if joinErr != nil && joinErr.Error() != logged && ctx.Err() == nil {
			logged = joinErr.Error()
			n.config.Logger.Info("the node is not in a working cluster", "reason", logged)
		}
		if !sleep(ctx, nil, pause) {
			return
		}
	}
}

// foundOrJoin makes one attempt to found the cluster or to join it.
func (n *Node) foundOrJoin(ctx context.Context) error {
	probes, err := n.probePeers(ctx)
	if err != nil {
		return err
	}
	// The cluster's id follows from its founders, so any number of them may found it at once.
	founders := []raft.Server{{ID: n.id, Address: n.transport.LocalAddr()}}
	var absent []error
	for _, s := range probes {
		founders, absent = append(founders, s.Self), append(absent, s.err)
	}
	slices.SortFunc(founders, func(a, b raft.Server) int { return strings.Compare(string(a.ID), string(b.ID)) })
	cluster := clusterID(founders)

	formed := false
	for _, s := range probes {
		if s.Leader.ID != "" {
			return n.askToJoin(ctx, s.Leader)
		}
		formed = formed || s.Cluster != "" && s.Cluster != cluster
	}
	switch absence := cmp.Or(absent...); {
	case formed:
		return errors.New("waiting to join a cluster that has no leader: most of its voters must be up with their folders, " +
			"or else recover a survivor with `duly cluster recover`")
	case !n.config.Bootstrap:
		return errors.New("waiting for the peers to form a cluster: if it is a new one, start one node with its bootstrap option")
	case absence != nil:
		// The absent one may hold the history, and this node have been wiped.
		return fmt.Errorf("waiting to found the cluster until every peer answers: %w", absence)
	}
	if err := n.folder.adoptCluster(cluster); err != nil {
		return err
	}
	err = n.raftTasks.await(ctx, func() error { return n.raft.BootstrapCluster(raft.Configuration{Servers: founders}).Error() })
	if errors.Is(err, raft.ErrCantBootstrap) {
		return nil // another founder has reached this node first
	}
	return err
}

func clusterID(founders []raft.Server) string {
	sum := sha256.Sum256(raft.EncodeConfiguration(raft.Configuration{Servers: founders}))
	return hex.EncodeToString(sum[:8])
}

func (n *Node) askToJoin(ctx context.Context, leader raft.Server) error {
	ctx, cancel := context.WithTimeout(ctx, n.config.Timeout)
	defer cancel()
	_, err := joinRoute.Call(ctx, n.client, peerOf(leader), joinRequest{
		Address: n.transport.LocalAddr(), Cluster: n.folder.identity().Cluster, Peers: n.config.peerNames(),
	})
	return err
}
