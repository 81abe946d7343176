package console_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops/console"
)

const (
	secret = "0123456789abcdef0123456789abcdef"
	// patience is for a machine under load. No passing test waits for it.
	patience = time.Minute
)

func asAlice(*http.Request) (console.Permit, error) {
	return console.Permit{Who: "on-call", MayOperate: true}, nil
}

func asReader(*http.Request) (console.Permit, error) { return console.Permit{Who: "auditor"}, nil }

func behindToken(t testing.TB) console.Authorizer {
	t.Helper()
	authorize, err := console.Token(secret)
	apptest.Must(t, err)
	return authorize
}

// A client calls a console without a network, so it works in fake time too.
type client struct {
	t       testing.TB
	handler http.Handler
	header  http.Header
}

func connect(t testing.TB, app *duly.App, authorize console.Authorizer) client {
	t.Helper()
	handler, err := console.New(app, authorize)
	apptest.Must(t, err)
	return client{t: t, handler: handler, header: http.Header{"Content-Type": {"application/json"}}}
}

func idleApp(t testing.TB) *duly.App {
	return apptest.Build(t, apptest.NewStore(t), duly.Config{}).App
}

func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c client) send(method, route string, body io.Reader) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, "http://localhost/ops/"+route, body), httptest.NewRecorder()
	request.Header = c.header
	c.handler.ServeHTTP(response, request)
	return response
}

func (c client) get(route string) *httptest.ResponseRecorder {
	return c.send(http.MethodGet, route, nil)
}

func (c client) post(route, body string) *httptest.ResponseRecorder {
	return c.send(http.MethodPost, route, strings.NewReader(body))
}

func (c client) events(request consoleapi.EventsRequest) consoleapi.EventsPage {
	c.t.Helper()
	return answered[consoleapi.EventsPage](c.t, http.StatusOK, c.get(consoleapi.RouteEvents+"?"+request.Values().Encode()))
}

func answered[T any](t testing.TB, status int, response *httptest.ResponseRecorder) (value T) {
	t.Helper()
	if response.Code != status {
		t.Fatalf("status %d, want %d: %.500s", response.Code, status, response.Body)
	}
	apptest.Must(t, json.Unmarshal(response.Body.Bytes(), &value))
	return value
}

func refused(t testing.TB, response *httptest.ResponseRecorder, code consoleapi.Code, mention string) {
	t.Helper()
	got := answered[consoleapi.Error](t, code.HTTPStatus(), response)
	if got.Code != code || !strings.Contains(got.Message, mention) {
		t.Errorf("got %s %q, want %s with %q", got.Code, got.Message, code, mention)
	}
}

// eventually is for what happens in real time, in a browser or a cluster.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	tick, deadline := time.Tick(20*time.Millisecond), time.After(patience)
	for !holds() {
		select {
		case <-tick:
		case <-deadline:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
