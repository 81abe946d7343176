//go:build linux

package torture

import (
	"context"
	"net"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"
)

// A flow is one direction of the connections that one node makes to another.
type flow struct {
	caller, callee string
	replies        bool
}

// A network stands between the nodes. A cut flow is silent, and what was sent
// meanwhile arrives late, as it does over TCP.
type network struct {
	t       *testing.T
	workers sync.WaitGroup
	mu      sync.Mutex
	cuts    map[flow]int
}

var sender = regexp.MustCompile(`(?i)from: ([abc])`)

func newNetwork(t *testing.T) *network {
	n := &network{t: t, cuts: map[flow]int{}}
	t.Cleanup(n.workers.Wait)
	return n
}

func (n *network) cut(flows ...flow) (heal func()) {
	change := func(by int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, f := range flows {
			n.cuts[f] += by
		}
	}
	change(1)
	return func() { change(-1) }
}

func (n *network) isCut(f flow) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cuts[f] > 0
}

// proxy returns the address at which the others reach a node.
func (n *network) proxy(callee, address string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		n.t.Fatal(err)
	}
	ctx := n.t.Context()
	context.AfterFunc(ctx, func() { listener.Close() })
	n.workers.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			n.workers.Go(func() { n.carry(ctx, conn, callee, address) })
		}
	})
	return listener.Addr().String()
}

func (n *network) carry(ctx context.Context, in net.Conn, callee, address string) {
	defer in.Close()
	defer context.AfterFunc(ctx, func() { in.Close() })()
	out, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer out.Close()
	head := make([]byte, 4096)
	size, err := in.Read(head)
	if err != nil {
		return
	}
	from := sender.FindSubmatch(head[:size])
	if from == nil {
		n.t.Errorf("a message to %s does not name its sender: %.200q", callee, head[:size])
		return
	}
	caller := string(from[1])
	n.workers.Go(func() { n.pump(ctx, flow{caller, callee, true}, out, in, nil) })
	n.pump(ctx, flow{caller, callee, false}, in, out, slices.Clone(head[:size]))
}

func (n *network) pump(ctx context.Context, f flow, from, to net.Conn, pending []byte) {
	defer to.Close()
	for buffer := make([]byte, 16<<10); ; {
		for n.isCut(f) {
			if !rest(ctx, 10*time.Millisecond) {
				return
			}
		}
		if _, err := to.Write(pending); err != nil {
			return
		}
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		pending = buffer[:size]
	}
}
