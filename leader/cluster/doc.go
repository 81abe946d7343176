// Package cluster is the backend for several machines. Each node has its own
// SQLite file, raft replicates the writes, and the raft leader grants the leases.
// A [Node] from [Open] takes the place of the backend from sqlite.Open, and
// nothing else in an application changes. Building it needs cgo.
//
// # Writes
//
// A node fills in ids and times, packs its waiting appends into one entry and
// sends that to the leader. Every node applies the entry to its own file, with
// all checks, so the sender finds its results there and none cross the network.
// An entry whose fate is unknown is sent again under the same write id, and the
// files ignore the repeat.
//
// # Reads
//
// [Node.Head] asks the leader for its commit index, which the leader gives once a
// majority has seen no later term, and waits until the local file has applied that
// far. It relies on no clock and writes nothing. All other reads are local.
//
// # Leases
//
// A lease is granted in five steps:
//
//  1. [Node.Acquire] adds a claim to the node's list, and waits (lease.go, claims.go).
//  2. Ten times a second, and whenever the list changes, the node sends all its
//     claims to the leader in a keepalive (keepalive.go).
//  3. The leader keeps each member's newest keepalive in memory (member_state.go).
//     Its answer lets the member hold leases for a little longer.
//  4. The leader picks a claim for each lease that is free, or whose holder has died or
//     dropped its claim (internal/placement), and commits that grant (leader_state.go).
//  5. Every node applies the grant to its file, which raises the token that fences
//     writes (state_machine.go). The node that finds its own claim there returns
//     from Acquire (claims.go).
//
// Only a change of holder goes into the log. A holder that gets no answer gives up
// its leases just before the leader would grant them anew. Clocks decide only when
// that happens, never which write is stored.
//
// # Invariants
//
//   - The file's applied index commits with its data, and no entry is skipped: a
//     node that cannot write pauses, and stops leading until it can.
//   - A raft snapshot is only a marker, an index without content, and is recorded
//     only when the file has reached it. A copy of the file is made only for a node
//     that needs one.
//   - A raft id lives and dies with its folder, and every message names its
//     cluster and its receiver, so a wiped node never answers for its former self.
//
// # Workarounds for hashicorp/raft
//
// Its network layer:
//
//   - It has no TLS, authentication, size limits or forwarding, and takes whoever answers at an
//     address for the member. So the node has its own transport (transport.go, internal/rpc).
//   - An idle follower learns of a commit only at the next CommitTimeout, and its callers wait
//     for that. So the leader tells it at once (announceCommit).
//   - It backs off for up to ten seconds from a node that was down. So the transport retries
//     by itself (retryWhileLeading).
//   - It limits a message by entries, not bytes. So large ones are cut into parts (split).
//   - A heartbeat that bypasses its main loop can change the role under that loop. So only those
//     that change neither role nor term may (handleAppendEntries).
//   - A leader whose disk hangs goes on sending heartbeats. So the transport stops while the
//     disk is in trouble, and another node is elected (send, deliver).
//
// Its leadership:
//
//   - VerifyLeader counts non-voters, and answers to heartbeats older than the question. So the
//     leader asks the voters for their terms (confirmLeadership).
//   - No-op and barrier entries never reach the state machine, which would then never reach the
//     commit index. So a new leader commits an empty entry (leaderLoop).
//   - AppliedIndex means only queued. So reads wait for the file's own index (waitApplied).
//   - LeaderCh drops changes, and an unread NotifyCh blocks raft. So an observer's filter notes
//     each change (updateLeaderView).
//   - A write whose leader is lost may or may not be in the log. So it is sent again under the
//     same id (proposer).
//   - Futures ignore contexts, and may never end after Shutdown. So they are awaited on
//     goroutines that end before it (taskGroup.await, Node.stop).
//   - Shutdown hands nothing over. So Close passes on the lead first (transferLeadership).
//   - An empty node that bootstraps alone forms a second cluster. So it first hears from every
//     peer (foundOrJoin).
//
// Its storage:
//
//   - Apply cannot fail, and a failure to store the term is a panic. So writes are retried until
//     they work or the node closes (disk, folder.SetUint64).
//   - A restart applies entries again. So those that the file has are skipped (decodeChanges).
//   - A snapshot is a full copy of the state. So it is a marker here, the follower fetches the
//     file, and the node decides when to compact (markerStore, fetchCopy, compactLoop).
//   - After a snapshot from the leader it keeps older entries, which may be a deposed leader's,
//     and refuses requests that begin inside the snapshot. So both are cut (dropSuperseded, pastMarker).
//   - It installs a snapshot older than what it has applied, and then panics. So such a snapshot is
//     answered as a heartbeat (handleInstallSnapshot).
//   - Its cache of entries has no limit in bytes. So the log has its own (recentEntries).
//   - It logs through hclog, and calls every missed heartbeat an error. So its messages go to slog
//     at debug level (raftLogger).
package cluster
