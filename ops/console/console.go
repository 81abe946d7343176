// Package console is the web console of a Duly app, and the JSON API behind it.
// It shows what is stuck and why, and lets an operator get it moving.
//
// Its pages are embedded and fetch nothing from elsewhere. docs/console.md
// describes them, and docs/console-api.md the API.
package console

import (
	"errors"
	"net/http"
	"strings"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// contentSecurityPolicy admits the console's own files, and no way of turning text into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

type console struct {
	// These are set by New, and only read afterwards.
	runtime   *processor.Runtime
	cluster   ops.ClusterManager // nil on one machine
	authorize Authorizer
	origins   http.CrossOriginProtection
	routes    []route

	// readiness has its own lock.
	readiness readiness
}

// A route is known by the end of a path, so the console need not know its prefix.
type route struct {
	suffix, method string
	// open routes answer callers that the authorizer refuses.
	open  bool
	serve func(http.ResponseWriter, request)
}

// A request has been put to the authorizer.
type request struct {
	*http.Request
	permit  Permit
	refusal error
}

// New returns the console of an app. Mount it under any path, with or without
// [http.StripPrefix]:
//
//	mux.Handle("/ops/", handler)
//
// The console shows every event's payload, so an authorizer is required: use
// [Loopback], [Token] or your own. Only the health and readiness routes answer
// callers that it refuses.
func New(app *duly.App, authorize Authorizer) (http.Handler, error) {
	if app == nil {
		return nil, errors.New("console: the app is nil: make one with duly.Build")
	}
	if authorize == nil {
		return nil, errors.New("console: an authorizer is required: pass console.Loopback(), console.Token(secret) or your own")
	}
	c := &console{runtime: processor.RuntimeOf(app), authorize: authorize}
	c.cluster, _ = dcb.As[ops.ClusterManager](c.runtime.Store)
	c.routes = append([]route{
		{suffix: consoleapi.RouteHealth, method: http.MethodGet, serve: serveHealth, open: true},
		{suffix: consoleapi.RouteReady, method: http.MethodGet, serve: c.serveReady, open: true},
		reading(consoleapi.RouteStatus, c.status),
		reading(consoleapi.RouteItems, c.items),
		reading(consoleapi.RouteEvents, c.events),
		reading(consoleapi.RouteFlow, c.flow),
		reading(consoleapi.RouteCluster, c.members),
		operating(consoleapi.RouteInstructions, c.instruct),
		operating(consoleapi.RouteRemovals, c.removeMember),
	}, assetRoutes()...)
	return c, nil
}

func (c *console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	r, release := limitTime(w, r)
	defer release()
	found, authorized := c.routeOf(r), request{Request: r}
	authorized.permit, authorized.refusal = c.authorize(r)
	if err := c.admit(w, found, authorized); err != nil {
		writeError(w, err)
		return
	}
	found.serve(w, authorized)
}

func (c *console) routeOf(r *http.Request) route {
	path := "/" + r.URL.Path // a stripped prefix may have taken the slash along
	for _, candidate := range c.routes {
		if strings.HasSuffix(path, "/"+candidate.suffix) {
			return candidate
		}
	}
	return route{method: http.MethodGet, serve: servePage}
}

func (c *console) admit(w http.ResponseWriter, found route, r request) error {
	switch {
	case r.refusal != nil && !found.open:
		if errors.Is(r.refusal, ErrUnauthenticated) {
			w.Header().Set("WWW-Authenticate", `Basic realm="Duly console", charset="UTF-8"`)
			return consoleapi.Errorf(consoleapi.Unauthenticated, "%v", r.refusal)
		}
		return consoleapi.Errorf(consoleapi.Forbidden, "%v", r.refusal)
	case found.suffix == "" && !namesPage(r.Request):
		return consoleapi.Errorf(consoleapi.NotFound, "the console has no route %.200q", r.URL.Path)
	case r.Method != found.method && (r.Method != http.MethodHead || found.method != http.MethodGet):
		w.Header().Set("Allow", found.method)
		return consoleapi.Errorf(consoleapi.WrongMethod, "this route takes %s", found.method)
	case len(r.URL.RawQuery) > consoleapi.MaxQueryBytes:
		return consoleapi.Errorf(consoleapi.TooLarge, "the URL's parameters are over the limit of 256 KiB: split the query")
	case c.origins.Check(r.Request) != nil:
		return consoleapi.Errorf(consoleapi.Forbidden, "a page of another origin cannot operate: use the console's own page, or a script")
	}
	return nil
}
