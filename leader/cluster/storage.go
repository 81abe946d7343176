package cluster

import "github.com/duly-go/duly/ops"

// Storage returns the size of this node's event file and of its write-ahead log.
// The raft log is not counted.
func (n *Node) Storage() (ops.Storage, error) { return n.machine.file.Storage() }
