package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// A network connects test nodes over loopback, and can break. The addresses in
// their peer lists are only names for the ports that it opens.
type network struct {
	tasks   *taskGroup
	changed signal
	// direct leaves out the relay, which is slow, and with it the faults.
	direct bool

	mu        sync.Mutex
	listeners map[string]*port
	// held directions keep their bytes back until they heal, as TCP does.
	held map[direction]bool
	// closed directions cannot make connections, as behind a firewall.
	closed   map[direction]bool
	lossRate float64
	random   *rand.Rand
}

type direction struct{ from, to string }

type port struct {
	net.Listener
	network *network
	owner   string
	address string
}

func newNetwork() *network {
	return &network{
		tasks: newTaskGroup(), listeners: map[string]*port{},
		held: map[direction]bool{}, closed: map[direction]bool{}, random: rand.New(rand.NewPCG(1, 2)),
	}
}

func (w *network) environment(node string) environment {
	return environment{
		listen: func(_, address string) (net.Listener, error) { return w.listen(node, address) },
		dial:   func(_ context.Context, _, address string) (net.Conn, error) { return w.dial(node, address) },

		compactEntries: compactEntries,
	}
}

func (w *network) listen(node, address string) (net.Listener, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.listeners[address] != nil {
		return nil, errors.New("address already in use")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	w.listeners[address] = &port{Listener: listener, network: w, owner: node, address: address}
	return w.listeners[address], nil
}

func (p *port) Close() error {
	p.network.mu.Lock()
	defer p.network.mu.Unlock()
	if p.network.listeners[p.address] == p {
		delete(p.network.listeners, p.address)
	}
	return p.Listener.Close()
}

func (w *network) dial(node, address string) (net.Conn, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	target := w.listeners[address]
	if target == nil || w.closed[direction{node, target.owner}] {
		return nil, errors.New("connection refused")
	}
	far, err := net.DialTimeout("tcp", target.Addr().String(), time.Minute)
	if err != nil || w.direct {
		return far, err
	}
	near, middle := net.Pipe()
	w.tasks.spawn(func() { w.carry(far, middle, direction{node, target.owner}, false) })
	w.tasks.spawn(func() { w.carry(middle, far, direction{target.owner, node}, true) })
	return near, nil
}

func (w *network) carry(to, from net.Conn, way direction, replies bool) {
	defer to.Close()
	defer context.AfterFunc(w.tasks.ctx, func() { from.Close(); to.Close() })()
	flows := func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return !w.held[way]
	}
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if w.changed.until(w.tasks.ctx, flows) != nil || err != nil || w.breaks(way, replies) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (w *network) breaks(way direction, replies bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !replies {
		return w.closed[way]
	}
	return w.lossRate > 0 && w.random.Float64() < w.lossRate
}

func (w *network) change(apply func()) {
	w.mu.Lock()
	apply()
	w.mu.Unlock()
	w.changed.notify()
}

func (w *network) hold(from, to string) { w.change(func() { w.held[direction{from, to}] = true }) }
func (w *network) firewall(from, to string) {
	w.change(func() { w.closed[direction{from, to}] = true })
}
func (w *network) loseReplies(rate float64) { w.change(func() { w.lossRate = rate }) }

func (w *network) heal() {
	w.change(func() {
		clear(w.held)
		clear(w.closed)
		w.lossRate = 0
	})
}
