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
// Ten times a second each node tells the leader which leases it stands for or
// holds. That stays in memory; only a change of holder goes into the log, where it
// raises the token that fences writes. A holder that gets no answer gives up its
// leases just before the leader would grant them anew. Clocks decide only when
// that happens, never which write is stored.
//
// # Invariants
//
//   - The file's applied index commits with its data, and no entry is skipped: a
//     node that cannot write pauses, and stops leading until it can.
//   - A raft snapshot is only a marker, and is recorded only when the file has
//     reached it. A copy of the file is made only for a node that needs one.
//   - A raft id lives and dies with its folder, and every message names its
//     cluster and its receiver, so a wiped node never answers for its former self.
package cluster
