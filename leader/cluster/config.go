package cluster

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/leader/cluster/internal/certs"
)

// Config describes one node. Node, Peers and Dir are required.
type Config struct {
	// Node is this node's name: letters, digits, dots, hyphens and underscores.
	Node string
	// Peers gives the "host:port" of every node by name, this one included.
	Peers map[string]string
	// Dir is this node's own folder. It is created if need be.
	Dir string
	// Bootstrap lets an empty node found a new cluster, which it does once every
	// peer has answered that it belongs to none. Set it on one node or on all.
	// It has no effect on a node that has joined, or whose peers have.
	Bootstrap bool

	// TLS secures the traffic between nodes; see [LoadCredentials]. Without it
	// every address must be a loopback address, unless Insecure is set.
	TLS *Credentials
	// Insecure allows plain TCP to other machines. Whoever reaches the port can
	// then read and change the log.
	Insecure bool
	// Listen is the address to bind, if that is not this node's address in Peers.
	Listen string

	// Timeout is how long Head and Append keep trying, 10 seconds by default.
	// An append gets a second more for every 256 KiB.
	Timeout time.Duration
	// ElectionTimeout is how long the leader may be silent before it is replaced,
	// 300 ms by default. The leases of a silent node move on after five times
	// that. Give every node the same value.
	ElectionTimeout time.Duration
	// Logger defaults to [slog.Default]. Raft's own messages go to it at debug level.
	Logger *slog.Logger
}

// ParsePeers reads [Config.Peers] from a flag such as
// "a=10.0.0.1:7000,b=10.0.0.2:7000,c=10.0.0.3:7000".
func ParsePeers(list string) (map[string]string, error) {
	peers := map[string]string{}
	for item := range strings.SplitSeq(list, ",") {
		name, address, found := strings.Cut(item, "=")
		name, address = strings.TrimSpace(name), strings.TrimSpace(address)
		if !found {
			return nil, eventlog.Mistake("peer %q is not NAME=HOST:PORT: separate the peers with commas", item)
		}
		if _, repeated := peers[name]; repeated {
			return nil, eventlog.Mistake("peer %q is listed twice: give each node its own name", name)
		}
		peers[name] = address
	}
	if err := checkPeers(peers); err != nil {
		return nil, err
	}
	return peers, nil
}

func (c Config) withDefaults() Config {
	c.Peers = maps.Clone(c.Peers)
	c.Listen = cmp.Or(c.Listen, c.Peers[c.Node])
	c.Timeout = cmp.Or(c.Timeout, 10*time.Second)
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, 300*time.Millisecond)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("node", c.Node)
	return c
}

func (c Config) check() error {
	if err := errors.Join(certs.CheckNodeName(c.Node), checkPeers(c.Peers)); err != nil {
		return err
	}
	switch {
	case c.Peers[c.Node] == "":
		return eventlog.Mistake("the peer list names %q but not this node: add %s=HOST:PORT to it", c.peerNames(), c.Node)
	case c.Dir == "":
		return eventlog.Mistake("Config.Dir is empty: name a folder for this node's files")
	case c.Timeout < 0:
		return eventlog.Mistake("Config.Timeout is negative: leave it out for the default")
	case c.ElectionTimeout < 10*time.Millisecond:
		return eventlog.Mistake("Config.ElectionTimeout of %s is under 10ms: leave it out for the default", c.ElectionTimeout)
	case c.TLS != nil && c.Insecure:
		return eventlog.Mistake("Config.TLS and Config.Insecure are both set: choose one")
	case c.TLS != nil:
		return (*certs.Credentials)(c.TLS).Check(c.Node)
	}
	for _, name := range c.peerNames() {
		if err := c.permit(c.Peers[name]); err != nil {
			return err
		}
	}
	return c.permit(c.Listen)
}

// permit refuses an address that would carry plain TCP off this machine.
func (c Config) permit(address string) error {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	if c.TLS != nil || c.Insecure || host == "localhost" || ip.IsLoopback() {
		return nil
	}
	return eventlog.Mistake("%q is not a loopback address, so the nodes need mutual TLS: "+
		"set Config.TLS, or Config.Insecure on a network that you trust", address)
}

func (c Config) peerNames() []string { return slices.Sorted(maps.Keys(c.Peers)) }

// keepaliveInterval is how often a node tells the leader that it lives.
func (c Config) keepaliveInterval() time.Duration {
	return min(c.ElectionTimeout/3, 100*time.Millisecond)
}

// expiry is how long the leader waits for a silent node.
func (c Config) expiry() time.Duration { return 5 * c.ElectionTimeout }

// holdTime is how long a node keeps its leases without a leader's answer: long
// enough for an election, and ending before their expiry.
func (c Config) holdTime() time.Duration { return c.expiry() - c.ElectionTimeout/2 }

// transferTime is the extra time for moving and storing so many bytes.
func transferTime(bytes int) time.Duration { return time.Duration(bytes) * time.Second / (256 << 10) }

func checkPeers(peers map[string]string) error {
	byAddress, byFoldedName := map[string]string{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(peers)) {
		if err := certs.CheckNodeName(name); err != nil {
			return err
		}
		address := peers[name]
		host, port, _ := net.SplitHostPort(address)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
			return eventlog.Mistake("the address %q of peer %s is not HOST:PORT with a port from 1 to 65535", address, name)
		}
		if other, taken := byAddress[address]; taken {
			return eventlog.Mistake("peers %s and %s both have the address %q: give each its own", other, name, address)
		}
		// A certificate's name matches in either case.
		if other, taken := byFoldedName[strings.ToLower(name)]; taken {
			return eventlog.Mistake("the names of peers %s and %s differ only in case: rename one", other, name)
		}
		byAddress[address], byFoldedName[strings.ToLower(name)] = name, name
	}
	return nil
}
