package cluster

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
)

// Nodes talk HTTP on one port: a POST to a route, MessagePack both ways. Fields
// go by name, so a newer build may add some.
const protocolPath = "/duly/1/"

const (
	// maxWriteBytes limits one encoded append, with the conditions and names that
	// dcb.MaxAppendBytes does not count.
	maxWriteBytes = 32 << 20
	// batchBytes is the size up to which small things share a message.
	batchBytes = 1 << 20
	// maxMessageBytes limits every message but a copy of the file.
	maxMessageBytes = maxWriteBytes + 2*batchBytes
)

// Every request says whose it is and whom it is for. Raft itself would let a
// wiped node answer for the member that it used to be.
const (
	clusterHeader = "Duly-Cluster"
	fromHeader    = "Duly-From"
	toHeader      = "Duly-To"
)

// A route is a request of type Q that is answered with an A.
type route[Q, A any] string

type nothing struct{}

const (
	helloRoute     route[nothing, hello]            = "hello"
	joinRoute      route[joinRequest, nothing]      = "join"
	copyRoute      route[uint64, nothing]           = "copy"
	termRoute      route[nothing, uint64]           = "term"
	readIndexRoute route[uint64, uint64]            = "read-index"
	writeRoute     route[[]byte, nothing]           = "write"
	keepaliveRoute route[keepalive, keepaliveReply] = "pulse"
	removeRoute    route[raft.ServerID, string]     = "remove"

	predecessorRoute route[uint64, predecessor] = "predecessor"

	appendRoute     route[*raft.AppendEntriesRequest, raft.AppendEntriesResponse]     = "raft/append"
	voteRoute       route[*raft.RequestVoteRequest, raft.RequestVoteResponse]         = "raft/vote"
	preVoteRoute    route[*raft.RequestPreVoteRequest, raft.RequestPreVoteResponse]   = "raft/pre-vote"
	snapshotRoute   route[*raft.InstallSnapshotRequest, raft.InstallSnapshotResponse] = "raft/snapshot"
	timeoutNowRoute route[*raft.TimeoutNowRequest, raft.TimeoutNowResponse]           = "raft/campaign"
)

// A refusal is the error of a request that certainly had no effect. After any
// other error, nobody knows.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func isRefusal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused
}

// msgpack caches what it learns about types.
var msgpack = func() *codec.MsgpackHandle {
	handle := &codec.MsgpackHandle{WriteExt: true}
	handle.MaxInitLen = 4 << 20 // it copies a longer value anew for each such step
	return handle
}()

func pack[T any](message T) []byte {
	var packed []byte
	codec.NewEncoderBytes(&packed, msgpack).MustEncode(message)
	return packed
}

func unpack[T any](packed []byte) (T, error) {
	var message T
	err := codec.NewDecoderBytes(packed, msgpack).Decode(&message)
	return message, err
}

// A raft id is "<name>/<random>". The random part is made with the folder, so a
// wiped node comes back as a new member under its old name.
func nameOf(id raft.ServerID) string {
	name, _, _ := strings.Cut(string(id), "/")
	return name
}
