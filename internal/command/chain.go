package command

import "github.com/duly-go/duly/dcb"

// A Chain gathers requests for one call of Append, within that call's limits.
type Chain struct {
	Requests      []dcb.AppendRequest
	events, bytes int
}

// Add appends a valid request, or reports false if the chain has no room for
// it. An empty chain always has.
func (c *Chain) Add(request dcb.AppendRequest) bool {
	events, bytes := c.events+max(1, len(request.Events)), c.bytes+request.Size()
	if events > dcb.MaxAppendEvents || bytes > dcb.MaxAppendBytes {
		return false
	}
	c.Requests, c.events, c.bytes = append(c.Requests, request), events, bytes
	return true
}
