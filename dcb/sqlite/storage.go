package sqlite

import "github.com/duly-go/duly/ops"

// Storage returns the size of the file and of its write-ahead log.
func (b *Backend) Storage() (ops.Storage, error) { return b.log.Storage() }
