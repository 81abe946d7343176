package cluster

import (
	"github.com/duly-go/duly/leader/cluster/internal/certs"
	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

const (
	// maxWriteBytes limits one encoded append, with the conditions and names that
	// dcb.MaxAppendBytes does not count.
	maxWriteBytes = rpc.MaxMessageBytes - 2*batchBytes
	// batchBytes is the size up to which small things share a message.
	batchBytes = 1 << 20
)

type nothing struct{}

const (
	helloRoute     rpc.Route[nothing, hello]            = "hello"
	joinRoute      rpc.Route[joinRequest, nothing]      = "join"
	copyRoute      rpc.Route[uint64, nothing]           = "copy"
	termRoute      rpc.Route[nothing, uint64]           = "term"
	readIndexRoute rpc.Route[uint64, uint64]            = "read-index"
	writeRoute     rpc.Route[[]byte, nothing]           = "write"
	keepaliveRoute rpc.Route[keepalive, keepaliveReply] = "pulse" // as released builds know it
	removeRoute    rpc.Route[raft.ServerID, string]     = "remove"

	predecessorRoute rpc.Route[uint64, predecessor] = "predecessor"

	appendRoute     rpc.Route[*raft.AppendEntriesRequest, raft.AppendEntriesResponse]     = "raft/append"
	voteRoute       rpc.Route[*raft.RequestVoteRequest, raft.RequestVoteResponse]         = "raft/vote"
	preVoteRoute    rpc.Route[*raft.RequestPreVoteRequest, raft.RequestPreVoteResponse]   = "raft/pre-vote"
	snapshotRoute   rpc.Route[*raft.InstallSnapshotRequest, raft.InstallSnapshotResponse] = "raft/snapshot"
	timeoutNowRoute rpc.Route[*raft.TimeoutNowRequest, raft.TimeoutNowResponse]           = "raft/campaign"
)

// nameOf returns the name in a raft id, which is "<name>/<random>". The random part
// is made with the folder, so a wiped node comes back as a new member under its old name.
func nameOf(id raft.ServerID) string { return rpc.NameOf(string(id)) }

func peerOf(server raft.Server) rpc.Peer {
	return rpc.Peer{ID: string(server.ID), Address: string(server.Address)}
}

// newClient returns a client that calls in the name of whoever self says this node is.
func newClient(config Config, dial rpc.DialFunc, self func() identity) *rpc.Client {
	return &rpc.Client{
		Addresses: config.Peers, TLS: (*certs.Credentials)(config.TLS), Timeout: config.Timeout, Permit: config.permit, Dial: dial,
		Self: func() (id, cluster string) {
			own := self()
			return string(own.ID), own.Cluster
		},
	}
}
