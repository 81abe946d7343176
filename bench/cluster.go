package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/duly-go/duly/bench/peer"
	"github.com/duly-go/duly/leader/cluster"
)

const clusterSize = 3

// cluster sends its writes to the leader of either side. All nodes share this
// process and its disk, and every one must have every write before the next trial.
func (l *lab) cluster(ctx context.Context) (pair, error) {
	dir, err := l.folder()
	if err != nil {
		return pair{}, err
	}
	bare, err := peer.OpenRaft(dir, clusterSize)
	if err != nil {
		return pair{}, err
	}
	defer bare.Close()
	peers, err := loopbackPeers()
	if err != nil {
		return pair{}, err
	}
	nodes := map[string]*cluster.Node{}
	warnings := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	for name := range peers {
		node, err := cluster.Open(ctx, cluster.Config{
			Node: name, Peers: peers, Dir: filepath.Join(dir, name), Bootstrap: true, Logger: warnings,
		})
		if err != nil {
			return pair{}, err
		}
		defer node.Close()
		nodes[name] = node
	}
	return l.interleave(l.rounds,
		func(watch stopwatch) (float64, error) { return l.appendToCluster(ctx, watch, nodes) },
		func(watch stopwatch) (float64, error) { return l.applyToRaft(ctx, watch, bare) })
}

// loopbackPeers holds each port until it has them all, so that they differ.
func loopbackPeers() (map[string]string, error) {
	peers := map[string]string{}
	for i := range clusterSize {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		peers[fmt.Sprint("node-", i)] = listener.Addr().String()
	}
	return peers, nil
}

func (l *lab) appendToCluster(ctx context.Context, watch stopwatch, nodes map[string]*cluster.Node) (float64, error) {
	leader, err := awaitLeader(ctx, nodes)
	if err != nil {
		return 0, err
	}
	onEveryNode := func() (int, error) {
		want, err := length(ctx, leader)()
		for _, node := range nodes {
			if err == nil {
				err = verify("events on "+node.NodeName(), want, length(ctx, node))
			}
		}
		return want, err
	}
	return l.rateOf(ctx, crowd, func() error {
		request, err := asCommanded(jobRequested{Job: newID()})
		if err == nil {
			_, err = leader.Append(ctx, request)
		}
		return err
	}, onEveryNode)(watch)
}

// awaitLeader also waits until every node votes, or a commit would need fewer disks.
func awaitLeader(ctx context.Context, nodes map[string]*cluster.Node) (leader *cluster.Node, err error) {
	err = poll(ctx, "the cluster to form", func() (bool, error) {
		status, err := nodes["node-0"].ClusterStatus(ctx)
		voters := 0
		for _, member := range status.Members {
			if member.Voter && member.Reachable {
				voters++
			}
		}
		leader = nodes[status.Leader]
		return leader != nil && voters == clusterSize, err
	})
	return leader, err
}

func (l *lab) applyToRaft(ctx context.Context, watch stopwatch, bare *peer.Raft) (float64, error) {
	var apply func([]byte) error
	if err := poll(ctx, "a leader", func() (bool, error) { apply = bare.Leader(); return apply != nil, nil }); err != nil {
		return 0, err
	}
	// The entry is the payload alone, without the key and tags that Duly carries.
	entry, err := json.Marshal(jobRequested{Job: newID()})
	if err != nil {
		return 0, err
	}
	before := bare.Applied()
	done, err := hammer(ctx, watch, crowd, l.burst, func() error { return apply(entry) })
	if err != nil {
		return 0, err
	}
	return done.rate(), poll(ctx, "every node to apply", func() (bool, error) { return bare.Applied() == before+done.calls(), nil })
}
