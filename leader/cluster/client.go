package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// A client calls other nodes.
type client struct {
	config Config
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
	self   func() identity

	mu    sync.Mutex
	links map[raft.ServerID]*link
}

// A link is the way to one node. The address in Config.Peers comes first. Until
// that has answered, the one that the node joined with is tried in turn, so a
// machine can be replaced without restarting the others.
type link struct {
	http                   *http.Transport
	listedWorks, useJoined atomic.Bool
}

// errPlainPeer stands for the answer of a TLS server to plain HTTP.
var errPlainPeer = errors.New("it expects TLS, which this node is not set up for")

func (r route[Q, A]) call(ctx context.Context, c *client, to raft.Server, request Q) (answer A, err error) {
	body, err := r.open(ctx, c, to, request)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	packed, err := io.ReadAll(http.MaxBytesReader(nil, body, maxMessageBytes))
	if err != nil {
		return answer, fmt.Errorf("read the answer of node %s: %w", nameOf(to.ID), err)
	}
	return unpack[A](packed)
}

// open sends the request and returns the body of its answer.
func (r route[Q, A]) open(ctx context.Context, c *client, to raft.Server, request Q) (io.ReadCloser, error) {
	link, name := c.link(to.ID), nameOf(to.ID)
	address, listed := c.config.Peers[name]
	if listed = listed && !link.useJoined.Load(); !listed {
		address = string(to.Address)
	}
	body, err := c.post(ctx, link, "http://"+address+protocolPath+string(r), to.ID, pack(request))
	if err != nil {
		link.useJoined.Store(listed && !link.listedWorks.Load())
		return nil, fmt.Errorf("node %s at %s: %w", name, address, err)
	}
	if listed {
		link.listedWorks.Store(true)
	}
	return body, nil
}

func (c *client) post(ctx context.Context, link *link, url string, to raft.ServerID, packed []byte) (io.ReadCloser, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(packed))
	if err != nil {
		return nil, refusal{err}
	}
	self := c.self()
	request.Header = http.Header{clusterHeader: {self.Cluster}, fromHeader: {string(self.ID)}, toHeader: {string(to)}}
	response, err := link.http.RoundTrip(request)
	switch {
	case err != nil && !connected.Load():
		return nil, refusal{err}
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusOK:
		return response.Body, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	switch text = bytes.TrimSpace(text); response.StatusCode {
	case http.StatusConflict:
		return nil, refuse("%s", text)
	case http.StatusInternalServerError:
		return nil, errors.New(string(text))
	case http.StatusBadRequest:
		if bytes.Contains(text, []byte("HTTPS server")) {
			return nil, refusal{errPlainPeer}
		}
	}
	return nil, refusal{strangerError(response.Status)}
}

// A strangerError is an HTTP status that no node of this protocol would send.
type strangerError string

func (e strangerError) Error() string {
	return fmt.Sprintf("it answers %q, so it is not a cluster node of this version", string(e))
}

func (c *client) link(id raft.ServerID) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links == nil {
		c.links = map[raft.ServerID]*link{}
	}
	if c.links[id] == nil {
		c.links[id] = &link{http: &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				return c.connect(ctx, nameOf(id), address)
			},
			MaxIdleConnsPerHost: 16,
			IdleConnTimeout:     time.Minute,
			DisableCompression:  true,
		}}
	}
	return c.links[id]
}

func (c *client) connect(ctx context.Context, name, address string) (net.Conn, error) {
	if err := c.config.permit(address); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	conn, err := c.dial(ctx, "tcp", address)
	if err != nil || c.config.TLS == nil {
		return conn, err
	}
	secured := tls.Client(conn, c.config.TLS.client(name))
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secured, nil
}

func (c *client) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, link := range c.links {
		link.http.CloseIdleConnections()
	}
}
