package cluster

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/duly-go/duly/leader/cluster/internal/certs"
	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

// A handler answers the request of the node with the given id.
type handler[Q, A any] func(ctx context.Context, from raft.ServerID, request Q) (A, error)

func (n *Node) serve(listener net.Listener) {
	s := rpc.NewServer(n.raftTasks.ctx, n.config.Timeout, n.config.Logger, n.raftTasks.add, n.raftTasks.running.Done)
	rpc.Handle(s, helloRoute, admitAnyone, n.handleHello)
	rpc.Handle(s, joinRoute, admitAnyone, n.handleJoin)
	rpc.Handle(s, termRoute, n.admitMember, n.handleTerm)
	rpc.Handle(s, predecessorRoute, n.admitMember, n.handlePredecessor)
	rpc.Handle(s, readIndexRoute, n.admitMember, n.handleReadIndex)
	rpc.Handle(s, writeRoute, n.admitMember, n.handleWrite)
	rpc.Handle(s, keepaliveRoute, n.admitMember, n.handleKeepalive)
	rpc.Handle(s, removeRoute, n.admitMember, n.handleRemove)
	rpc.HandleStream(s, copyRoute, n.admitMember, n.handleCopy)
	rpc.Handle(s, appendRoute, n.admitMember, n.transport.handleAppendEntries)
	rpc.Handle(s, snapshotRoute, n.admitMember, n.transport.handleInstallSnapshot)
	rpc.Handle(s, voteRoute, n.admitMember, relay(n.transport, voteRoute))
	rpc.Handle(s, preVoteRoute, n.admitMember, relay(n.transport, preVoteRoute))
	rpc.Handle(s, timeoutNowRoute, n.admitMember, relay(n.transport, timeoutNowRoute))

	if n.config.TLS != nil {
		listener = tls.NewListener(listener, (*certs.Credentials)(n.config.TLS).ServerConfig())
	}
	n.raftTasks.spawn(func() { _ = s.Serve(listener) })
	n.raftTasks.spawn(func() {
		<-n.raftTasks.ctx.Done()
		s.Close()
	})
}

func admitAnyone(_, _ string) error { return nil }

// admitMember lets in the nodes of this one's cluster. An empty node takes the
// first cluster that knows its id for its own.
func (n *Node) admitMember(cluster, to string) error {
	if to != string(n.id) {
		return rpc.Refuse("the request is for member %.100q, but this is %q", to, n.id)
	}
	return n.folder.adoptCluster(cluster)
}
