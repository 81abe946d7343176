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

	"github.com/duly-go/duly/leader/cluster/internal/rpc"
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
func (n *Node) probePeers(ctx context.Context) ([]probe, error) {
	ctx, cancel := context.WithTimeout(ctx, n.config.expiry())
	defer cancel()
	var probes []probe
	for _, name := range n.config.peerNames() {
		if name != n.config.Node {
			probes = append(probes, probe{name: name})
		}
	}
	var greeting sync.WaitGroup
	for i := range probes {
		s := &probes[i]
		greeting.Go(func() {
			s.hello, s.err = helloRoute.Call(ctx, n.client, rpc.Peer{ID: s.name, Address: n.config.Peers[s.name]}, nothing{})
		})
	}
	greeting.Wait()

	// One misconfigured node must not keep a member from the peers that do know it.
	var mismatches []error
	known := false
	for _, s := range probes {
		if err := n.checkName(s); err != nil {
			return nil, err
		}
		if err := n.checkSameCluster(s); err != nil {
			mismatches = append(mismatches, err)
		} else if s.err == nil {
			known = known || s.Cluster != ""
			if err := n.checkMembership(ctx, s.hello); err != nil {
				return nil, err
			}
		}
	}
	if known && n.identity().Cluster != "" {
		return probes, nil
	}
	return probes, errors.Join(mismatches...)
}

func (n *Node) checkName(s probe) error {
	const fix = "the peer list gives %s for node %s, but %s: correct the list"
	if mismatch, ok := errors.AsType[x509.HostnameError](s.err); ok {
		return fmt.Errorf(fix, n.config.Peers[s.name], s.name, fmt.Sprintf("the node there is %q", mismatch.Certificate.Subject.CommonName))
	}
	if notANode, ok := errors.AsType[rpc.NotANodeError](s.err); ok {
		return fmt.Errorf(fix, n.config.Peers[s.name], s.name, notANode)
	}
	if s.err == nil && nameOf(s.Self.ID) != s.name {
		return fmt.Errorf(fix, n.config.Peers[s.name], s.name, fmt.Sprintf("the node there is %q", nameOf(s.Self.ID)))
	}
	return nil
}

func (n *Node) checkSameCluster(s probe) error {
	own := n.identity().Cluster
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](s.err)
	_, plain := errors.AsType[tls.RecordHeaderError](s.err)
	network, _ := errors.AsType[*net.OpError](s.err)
	switch {
	case untrusted || network != nil && network.Op == "remote error":
		return fmt.Errorf("%w: every node needs a valid certificate from the same authority", s.err)
	case plain || errors.Is(s.err, rpc.ErrPlainPeer):
		return fmt.Errorf("%w: set Config.TLS on every node or on none", s.err)
	case s.err != nil:
		return nil
	case own != "" && s.Cluster != "" && s.Cluster != own:
		return fmt.Errorf("the folder %s belongs to cluster %s, but node %s is in cluster %s: "+
			"correct the folder or the peer list, or give this node an empty folder to join that cluster",
			n.config.Dir, own, s.name, s.Cluster)
	case own == "" && s.Cluster == "" && !slices.Equal(s.Peers, n.config.peerNames()):
		return fmt.Errorf("the peer list names %q, but that of node %s names %q: give all new nodes the same list",
			n.config.peerNames(), s.name, s.Peers)
	}
	return nil
}

// checkMembership holds this node against the members that a leader lists.
func (n *Node) checkMembership(ctx context.Context, h hello) error {
	if h.Leader.ID != h.Self.ID {
		return nil
	}
	self := n.identity()
	sameName, listed := named(h.Members, n.config.Node)
	if self.Cluster != "" && sameName.ID != self.ID {
		return removedError(n.config.Node)
	}
	if self.Cluster == "" && sameName.ID != self.ID {
		if err := checkJoinList(n.config.peerNames(), h.Members); err != nil {
			return err
		}
	}
	if listed && string(sameName.Address) != n.config.Peers[n.config.Node] {
		there := newClient(n.config, n.client.Dial, n.identity)
		there.Addresses = nil // so that it calls the address that the member joined with
		defer there.Close()
		if answer, err := helloRoute.Call(ctx, there, peerOf(sameName), nothing{}); err == nil && answer.Self.ID == sameName.ID {
			return duplicateNameError(sameName)
		}
	}
	return nil
}

// checkJoinList keeps a node with a mistyped name from joining as one more.
func checkJoinList(peers []string, members []raft.Server) error {
	for _, member := range members {
		if name := nameOf(member.ID); !slices.Contains(peers, name) {
			return rpc.Refuse("the peer list names %q, but the cluster also has node %s: add it to the list, or remove that member first",
				peers, name)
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
		return fmt.Errorf("the peer list names %q, but the folder %s belongs to the cluster of %q: list those nodes",
			config.peerNames(), config.Dir, names)
	}
	return nil
}

func removedError(name string) error {
	return fmt.Errorf("node %s was removed from the cluster, or replaced: give it an empty folder to join anew", name)
}

func duplicateNameError(running raft.Server) error {
	return rpc.Refuse("a node named %s is already running at %s: stop it, or give this node another name",
		nameOf(running.ID), running.Address)
}
