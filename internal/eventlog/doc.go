// Package eventlog is the SQLite engine under both backends. Backup, restore,
// verify and import are in package maintenance, for which [Conn] and the file's
// format are exported.
//
// # Layers
//
// [Prepare] validates a call, copies it, and fills in ids and times: all that
// depends on the clock or on chance. A [Tx] applies prepared chains and grants
// leases, and its outcome depends on nothing but the file and its arguments, so
// replicas that apply the same chains hold the same log. [Log.Write] queues
// functions of a Tx and commits all that are waiting with one sync.
// [Log.Append] is those three together.
//
// # Invariants
//
//   - Events and types are only ever added, and both are numbered from 1
//     without gaps. What stands at or below a position never changes, so a read
//     that has pinned its range needs no long snapshot, and a copy of the type
//     table is current once it is as long as the table.
//   - A request makes every check before its first write. A refusal therefore
//     has nothing to undo, and does not touch the others in its transaction.
//   - Any other error abandons the whole transaction, with all that the
//     connection remembers of it.
//   - No statement sees a caller's context: an interrupted write would roll back
//     its neighbours. Callers wait on channels instead, and leave when their
//     context ends, even if the disk hangs.
//   - No cursor or read transaction outlives a call, so the write-ahead log can
//     always be restarted soon.
//
// # Queries
//
// Both indexes end in (type, position), so a query falls apart into sorted runs
// of positions. Runs are intersected and merged lazily here rather than in SQL,
// which keeps the cost of a page independent of what lies beyond it. The
// indexes only propose candidates: [dcb.Query.Matches] has the last word.
package eventlog
