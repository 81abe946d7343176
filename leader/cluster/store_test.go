package cluster

import (
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/testing/storetest"
)

func TestStoreThroughLeader(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) dcb.Store {
		f := directFleet(t, manualElections)
		return f.node(f.leader())
	})
}

func TestStoreThroughFollower(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) dcb.Store {
		f := directFleet(t, manualElections)
		return f.node(f.follower())
	})
}
