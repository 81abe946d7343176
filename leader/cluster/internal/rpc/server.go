package rpc

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/duly-go/duly/leader/cluster/internal/certs"
)

// A Gate refuses the requests that a route is not open to, by the cluster and the node id that they are meant for.
type Gate func(cluster, to string) error

// A Server answers other nodes.
type Server struct {
	http.Server
	routes *http.ServeMux
	begin  func() bool
	end    func()
}

// NewServer returns a server without routes. So that its owner can wait for the handlers, it calls
// begin before each request and end after it. If begin returns false, the request is refused.
func NewServer(ctx context.Context, headerTimeout time.Duration, logger *slog.Logger, begin func() bool, end func()) *Server {
	s := &Server{routes: http.NewServeMux(), begin: begin, end: end}
	s.Handler = s.routes
	s.BaseContext = func(net.Listener) context.Context { return ctx }
	s.ReadHeaderTimeout = headerTimeout
	s.IdleTimeout = 2 * time.Minute // the client hangs up first
	s.MaxHeaderBytes = 4 << 10
	s.ErrorLog = slog.NewLogLogger(logger.Handler(), slog.LevelDebug)
	return s
}

// Handle serves a route. Its handler gets the id of the caller.
func Handle[ID ~string, Q, A any](s *Server, r Route[Q, A], admit Gate, handle func(context.Context, ID, Q) (A, error)) {
	HandleStream(s, r, admit, func(ctx context.Context, from ID, request Q, w http.ResponseWriter) error {
		answer, err := handle(ctx, from, request)
		if err == nil {
			_, _ = w.Write(pack(answer)) // the caller sees for itself if this fails
		}
		return err
	})
}

// HandleStream serves a route whose handler writes the answer. It may fail until it does.
func HandleStream[ID ~string, Q, A any](
	s *Server, r Route[Q, A], admit Gate, handle func(context.Context, ID, Q, http.ResponseWriter) error,
) {
	s.routes.HandleFunc("POST "+protocolPath+string(r), func(w http.ResponseWriter, received *http.Request) {
		begun := s.begin()
		if !begun {
			http.Error(w, "the node is stopping", http.StatusConflict)
			return
		}
		defer s.end()
		from := received.Header.Get(fromHeader)
		request, err := r.read(received, from, admit)
		if err != nil {
			err = refusal{err}
		} else {
			err = handle(received.Context(), ID(from), request, w)
		}
		if IsRefusal(err) {
			http.Error(w, err.Error(), http.StatusConflict)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

func (Route[Q, A]) read(received *http.Request, from string, admit Gate) (request Q, err error) {
	if err := certs.CheckNodeName(NameOf(from)); err != nil {
		return request, err
	}
	if received.TLS != nil {
		if err := received.TLS.PeerCertificates[0].VerifyHostname(NameOf(from)); err != nil {
			return request, fmt.Errorf("the caller's certificate is not that of node %s: %w", NameOf(from), err)
		}
	}
	if size := received.ContentLength; size < 0 || size > MaxMessageBytes {
		return request, fmt.Errorf("a message must state its size and stay within %d MiB", MaxMessageBytes>>20)
	}
	if err := admit(received.Header.Get(clusterHeader), received.Header.Get(toHeader)); err != nil {
		return request, err
	}
	packed := make([]byte, received.ContentLength)
	if _, err := io.ReadFull(received.Body, packed); err != nil {
		return request, err
	}
	return unpack[Q](packed)
}
