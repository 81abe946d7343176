package rpc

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

	"github.com/duly-go/duly/leader/cluster/internal/certs"
)

// A DialFunc opens a connection, as [net.Dialer.DialContext] does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// A Peer is the node to call, with the address that it joined with.
type Peer struct{ ID, Address string }

// A Client calls other nodes. Its exported fields must not change once it is in use.
type Client struct {
	Addresses map[string]string          // by node name, as this node's settings list them
	TLS       *certs.Credentials         // nil for plain TCP
	Timeout   time.Duration              // for making a connection
	Permit    func(address string) error // may refuse an address before it is dialled
	Dial      DialFunc
	Self      func() (id, cluster string) // the caller, whose cluster is empty until it has joined one

	mu    sync.Mutex
	links map[string]*link // by node id
}

// A link is the way to one node. The address in Client.Addresses comes first. Until
// that has answered, the one that the node joined with is tried as well, so a
// machine can be replaced without restarting the others.
type link struct {
	http                   *http.Transport
	listedWorks, useJoined atomic.Bool
}

// ErrPlainPeer is the answer of a TLS server to plain HTTP.
var ErrPlainPeer = errors.New("it expects TLS, which this node is not set up for")

// Call sends the request and returns its answer.
func (r Route[Q, A]) Call(ctx context.Context, c *Client, to Peer, request Q) (answer A, err error) {
	body, err := r.Open(ctx, c, to, request)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	packed, err := io.ReadAll(http.MaxBytesReader(nil, body, MaxMessageBytes))
	if err != nil {
		return answer, fmt.Errorf("read the answer of node %s: %w", NameOf(to.ID), err)
	}
	return unpack[A](packed)
}

// Open sends the request and returns the body of its answer.
func (r Route[Q, A]) Open(ctx context.Context, c *Client, to Peer, request Q) (io.ReadCloser, error) {
	link, name := c.link(to.ID), NameOf(to.ID)
	address, listed := c.Addresses[name]
	listed = listed && !link.useJoined.Load()
	if !listed {
		address = to.Address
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

func (c *Client) post(ctx context.Context, link *link, url string, to string, packed []byte) (io.ReadCloser, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(packed))
	if err != nil {
		return nil, refusal{err}
	}
	from, cluster := c.Self()
	request.Header = http.Header{clusterHeader: {cluster}, fromHeader: {from}, toHeader: {to}}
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
	text = bytes.TrimSpace(text)
	switch response.StatusCode {
	case http.StatusConflict:
		return nil, Refuse("%s", text)
	case http.StatusInternalServerError:
		return nil, errors.New(string(text))
	case http.StatusBadRequest:
		if bytes.Contains(text, []byte("HTTPS server")) {
			return nil, refusal{ErrPlainPeer}
		}
	}
	return nil, refusal{NotANodeError(response.Status)}
}

// A NotANodeError is an HTTP status that no node of this protocol would send.
type NotANodeError string

func (e NotANodeError) Error() string {
	return fmt.Sprintf("it answers %q, so it is not a cluster node of this version", string(e))
}

func (c *Client) link(id string) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links == nil {
		c.links = map[string]*link{}
	}
	if c.links[id] == nil {
		c.links[id] = &link{http: &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				return c.connect(ctx, NameOf(id), address)
			},
			MaxIdleConnsPerHost: 16,
			IdleConnTimeout:     time.Minute,
			DisableCompression:  true,
		}}
	}
	return c.links[id]
}

func (c *Client) connect(ctx context.Context, name, address string) (net.Conn, error) {
	if err := c.Permit(address); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	conn, err := c.Dial(ctx, "tcp", address)
	if err != nil || c.TLS == nil {
		return conn, err
	}
	secured := tls.Client(conn, c.TLS.ClientConfig(name))
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secured, nil
}

// Close hangs up the idle connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, link := range c.links {
		link.http.CloseIdleConnections()
	}
}
