package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

// A hello is what a node tells anyone who asks.
type hello struct {
	Self    raft.Server
	Cluster string
	// Peers are the names in its peer list.
	Peers   []string
	Members []raft.Server
	Leader  raft.Server
}

func (n *Node) handleHello(context.Context, raft.ServerID, nothing) (hello, error) {
	return hello{
		Self:    raft.Server{ID: n.id, Address: n.transport.LocalAddr()},
		Cluster: n.folder.identity().Cluster,
		Peers:   n.config.peerNames(),
		Members: n.members(),
		Leader:  n.leaderView.Load().leader,
	}, nil
}

// A probe is how one of the listed peers answered.
type probe struct {
	name string
	hello
	err error
}

func answering(probes []probe) []raft.Server {
	var nodes []raft.Server
	for _, s := range probes {
		if s.err == nil {
			nodes = append(nodes, s.Self)
		}
	}
	return nodes
}

// probePeers greets the other peers. It fails if their answers show that this
// node's settings or folder are wrong; a peer that is down shows nothing.
func (c *client) probePeers(ctx context.Context) ([]probe, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.expiry())
	defer cancel()
	var probes []probe
	for _, name := range c.config.peerNames() {
		if name != c.config.Node {
			probes = append(probes, probe{name: name})
		}
	}
	var greeting sync.WaitGroup
	for i := range probes {
		s := &probes[i]
		greeting.Go(func() {
			s.hello, s.err = helloRoute.call(ctx, c, raft.Server{ID: raft.ServerID(s.name), Address: raft.ServerAddress(c.config.Peers[s.name])}, nothing{})
		})
	}
	greeting.Wait()

	// One stray node must not keep a member from the peers that do know it.
	var mismatches []error
	known := false
	for _, s := range probes {
		if err := c.checkName(s); err != nil {
			return nil, err
		}
		if err := c.checkSameCluster(s); err != nil {
			mismatches = append(mismatches, err)
		} else if s.err == nil {
			known = known || s.Cluster != ""
			if err := c.checkMembership(ctx, s.hello); err != nil {
				return nil, err
			}
		}
	}
	if known && c.self().Cluster != "" {
		return probes, nil
	}
	return probes, errors.Join(mismatches...)
}

func (c *client) checkName(s probe) error {
	const fix = "the peer list gives %s for node %s, but %s: correct the list"
	if mismatch, ok := errors.AsType[x509.HostnameError](s.err); ok {
		return fmt.Errorf(fix, c.config.Peers[s.name], s.name, fmt.Sprintf("the node there is %q", mismatch.Certificate.Subject.CommonName))
	}
	if stranger, ok := errors.AsType[strangerError](s.err); ok {
		return fmt.Errorf(fix, c.config.Peers[s.name], s.name, stranger)
	}
	if s.err == nil && nameOf(s.Self.ID) != s.name {
		return fmt.Errorf(fix, c.config.Peers[s.name], s.name, fmt.Sprintf("the node there is %q", nameOf(s.Self.ID)))
	}
	return nil
}

func (c *client) checkSameCluster(s probe) error {
	own := c.self().Cluster
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](s.err)
	_, plain := errors.AsType[tls.RecordHeaderError](s.err)
	network, _ := errors.AsType[*net.OpError](s.err)
	switch {
	case untrusted || network != nil && network.Op == "remote error":
		return fmt.Errorf("%w: every node needs a valid certificate from the same authority", s.err)
	case plain || errors.Is(s.err, errPlainPeer):
		return fmt.Errorf("%w: set Config.TLS on every node or on none", s.err)
	case s.err != nil:
		return nil
	case own != "" && s.Cluster != "" && s.Cluster != own:
		return fmt.Errorf("the folder %s belongs to cluster %s, but node %s is in cluster %s: correct the folder or the peer list, or give this node an empty folder to join that cluster",
			c.config.Dir, own, s.name, s.Cluster)
	case own == "" && s.Cluster == "" && !slices.Equal(s.Peers, c.config.peerNames()):
		return fmt.Errorf("the peer list names %q, but that of node %s names %q: give all new nodes the same list", c.config.peerNames(), s.name, s.Peers)
	}
	return nil
}

// checkMembership holds this node against the members that a leader lists.
func (c *client) checkMembership(ctx context.Context, h hello) error {
	if h.Leader.ID != h.Self.ID {
		return nil
	}
	self := c.self()
	sameName, listed := named(h.Members, c.config.Node)
	if self.Cluster != "" && sameName.ID != self.ID {
		return removedError(c.config.Node)
	}
	if self.Cluster == "" && sameName.ID != self.ID {
		if err := checkJoinList(c.config.peerNames(), h.Members); err != nil {
			return err
		}
	}
	if listed && string(sameName.Address) != c.config.Peers[c.config.Node] {
		there := &client{config: c.config, dial: c.dial, self: c.self}
		there.config.Peers = nil
		defer there.close()
		if answer, err := helloRoute.call(ctx, there, sameName, nothing{}); err == nil && answer.Self.ID == sameName.ID {
			return duplicateNameError(sameName)
		}
	}
	return nil
}

// checkJoinList keeps a node with a mistyped name from joining as one more.
func checkJoinList(peers []string, members []raft.Server) error {
	for _, member := range members {
		if name := nameOf(member.ID); !slices.Contains(peers, name) {
			return refuse("the peer list names %q, but the cluster also has node %s: add it to the list, or remove that member first", peers, name)
		}
	}
	return nil
}

// checkRestartList accepts a list that is merely out of date.
func checkRestartList(config Config, members []raft.Server) error {
	var names []string
	listed := 0
	for _, voter := range votersOf(members) {
		names = append(names, nameOf(voter.ID))
		if config.Peers[nameOf(voter.ID)] != "" {
			listed++
		}
	}
	if len(names) > 0 && listed <= len(names)/2 {
		return fmt.Errorf("the peer list names %q, but the folder %s belongs to the cluster of %q: list those nodes", config.peerNames(), config.Dir, names)
	}
	return nil
}

func removedError(name string) error {
	return fmt.Errorf("node %s was removed from the cluster, or replaced: give it an empty folder to join anew", name)
}

func duplicateNameError(running raft.Server) error {
	return refuse("a node named %s is already running at %s: stop it, or give this node another name", nameOf(running.ID), running.Address)
}
