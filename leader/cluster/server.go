package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/raft"
)

// A handler answers the request of the node with the given id.
type handler[Q, A any] func(ctx context.Context, from raft.ServerID, request Q) (A, error)

// A gate refuses the requests that a route is not open to.
type gate func(http.Header) error

type server struct {
	http.Server
	routes *http.ServeMux
	tasks  *taskGroup
}

func (n *Node) serve(listener net.Listener) {
	s := &server{routes: http.NewServeMux(), tasks: n.raftTasks}
	s.Handler = s.routes
	s.BaseContext = func(net.Listener) context.Context { return n.raftTasks.ctx }
	s.ReadHeaderTimeout = n.config.Timeout
	s.IdleTimeout = 2 * time.Minute // the client hangs up first
	s.MaxHeaderBytes = 4 << 10
	s.ErrorLog = slog.NewLogLogger(n.config.Logger.Handler(), slog.LevelDebug)

	helloRoute.serve(s, admitAnyone, n.handleHello)
	joinRoute.serve(s, admitAnyone, n.handleJoin)
	termRoute.serve(s, n.admitMember, n.handleTerm)
	predecessorRoute.serve(s, n.admitMember, n.handlePredecessor)
	readIndexRoute.serve(s, n.admitMember, n.handleReadIndex)
	writeRoute.serve(s, n.admitMember, n.handleWrite)
	keepaliveRoute.serve(s, n.admitMember, n.handleKeepalive)
	removeRoute.serve(s, n.admitMember, n.handleRemove)
	copyRoute.stream(s, n.admitMember, n.handleCopy)
	appendRoute.serve(s, n.admitMember, n.transport.handleAppendEntries)
	snapshotRoute.serve(s, n.admitMember, n.transport.handleInstallSnapshot)
	voteRoute.serve(s, n.admitMember, relay(n.transport, voteRoute))
	preVoteRoute.serve(s, n.admitMember, relay(n.transport, preVoteRoute))
	timeoutNowRoute.serve(s, n.admitMember, relay(n.transport, timeoutNowRoute))

	if n.config.TLS != nil {
		listener = tls.NewListener(listener, n.config.TLS.server())
	}
	n.raftTasks.spawn(func() { _ = s.Serve(listener) })
	n.raftTasks.spawn(func() {
		<-n.raftTasks.ctx.Done()
		s.Close()
	})
}

func admitAnyone(http.Header) error { return nil }

// admitMember lets in the nodes of this one's cluster. An empty node takes the
// first cluster that knows its id for its own.
func (n *Node) admitMember(header http.Header) error {
	if to := raft.ServerID(header.Get(toHeader)); to != n.id {
		return refuse("the request is for member %.100q, but this is %q", to, n.id)
	}
	return n.folder.adoptCluster(header.Get(clusterHeader))
}

func (r route[Q, A]) serve(s *server, admit gate, handle handler[Q, A]) {
	r.stream(s, admit, func(ctx context.Context, from raft.ServerID, request Q, w http.ResponseWriter) error {
		answer, err := handle(ctx, from, request)
		if err == nil {
			_, _ = w.Write(pack(answer)) // the caller sees for itself if this fails
		}
		return err
	})
}

// stream serves a route whose handler writes the answer. It may fail until it does.
func (r route[Q, A]) stream(s *server, admit gate, handle func(context.Context, raft.ServerID, Q, http.ResponseWriter) error) {
	s.routes.HandleFunc("POST "+protocolPath+string(r), func(w http.ResponseWriter, received *http.Request) {
		if !s.tasks.add() {
			http.Error(w, "the node is stopping", http.StatusConflict)
			return
		}
		defer s.tasks.running.Done()
		from := raft.ServerID(received.Header.Get(fromHeader))
		request, err := r.read(received, from, admit)
		if err != nil {
			err = refusal{err}
		} else {
			err = handle(received.Context(), from, request, w)
		}
		if isRefusal(err) {
			http.Error(w, err.Error(), http.StatusConflict)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

func (route[Q, A]) read(received *http.Request, from raft.ServerID, admit gate) (request Q, err error) {
	if err := checkNodeName(nameOf(from)); err != nil {
		return request, err
	}
	if received.TLS != nil {
		if err := received.TLS.PeerCertificates[0].VerifyHostname(nameOf(from)); err != nil {
			return request, fmt.Errorf("the caller's certificate is not that of node %s: %w", nameOf(from), err)
		}
	}
	if size := received.ContentLength; size < 0 || size > maxMessageBytes {
		return request, fmt.Errorf("a message must state its size and stay within %d MiB", maxMessageBytes>>20)
	}
	if err := admit(received.Header); err != nil {
		return request, err
	}
	packed := make([]byte, received.ContentLength)
	if _, err := io.ReadFull(received.Body, packed); err != nil {
		return request, err
	}
	return unpack[Q](packed)
}
