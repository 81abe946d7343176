package console_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/ops/console"
)

const stopWork = `{"action":"stop","processor":"Work","reason":"maintenance"}`

func workApp(t testing.TB) *apptest.App {
	return apptest.Start(t, apptest.NewStore(t), duly.Config{}, apptest.Work(apptest.Finish))
}

func TestNewNeedsAnAppAndAnAuthorizer(t *testing.T) {
	if _, err := console.New(idleApp(t), nil); err == nil || !strings.Contains(err.Error(), "console.Loopback()") {
		t.Errorf("without an authorizer: %v", err)
	}
	if _, err := console.New(nil, asAlice); err == nil {
		t.Error("a nil app was taken")
	}
}

func TestARefusedCallerSeesOnlyHealth(t *testing.T) {
	c := connect(t, idleApp(t), func(*http.Request) (console.Permit, error) {
		return console.Permit{Who: "mallory", MayOperate: true}, errors.New("not on call")
	})
	for _, route := range []string{
		"", "assets/main.js", "api/v1/nothing", consoleapi.RouteStatus, consoleapi.RouteItems, consoleapi.RouteEvents,
		consoleapi.RouteFlow, consoleapi.RouteCluster, consoleapi.RouteInstructions, consoleapi.RouteRemovals,
		consoleapi.RouteHealth + "/../status", consoleapi.RouteStatus + "?/" + consoleapi.RouteHealth,
	} {
		refused(t, c.get(route), consoleapi.Forbidden, "not on call")
		refused(t, c.post(route, stopWork), consoleapi.Forbidden, "not on call")
	}
	for _, route := range []string{consoleapi.RouteHealth, consoleapi.RouteReady} {
		apptest.Equal(t, route, answered[consoleapi.Health](t, http.StatusOK, c.get(route)).OK, true)
	}
}

func TestOnlyANamedOperatorOperates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := workApp(t)
		for mention, permit := range map[string]console.Permit{
			"not operate": {Who: "auditor"},
			"Permit.Who":  {MayOperate: true},
			"printable":   {Who: "eve\x1b[2J", MayOperate: true},
			"200 bytes":   {Who: strings.Repeat("e", 201), MayOperate: true},
		} {
			c := connect(t, app.App, func(*http.Request) (console.Permit, error) { return permit, nil })
			apptest.Equal(t, "who reads", answered[consoleapi.Status](t, http.StatusOK, c.get(consoleapi.RouteStatus)).Who, permit.Who)
			refused(t, c.post(consoleapi.RouteInstructions, stopWork), consoleapi.Forbidden, mention)
			refused(t, c.post(consoleapi.RouteRemovals, `{"member":"a","reason":"r"}`), consoleapi.Forbidden, mention)
		}
		apptest.Same(t, "instructions", apptest.Payloads[ops.Instruction](t, app))
	})
}

func TestWritesFromOtherOriginsAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := workApp(t)
		c := connect(t, app.App, asAlice)
		for _, other := range []client{
			c.with("Sec-Fetch-Site", "cross-site"), c.with("Sec-Fetch-Site", "same-site"),
			c.with("Origin", "http://localhost:81"), c.with("Origin", "null"),
		} {
			refused(t, other.post(consoleapi.RouteInstructions, stopWork), consoleapi.Forbidden, "another origin")
		}
		plain := c.with("Content-Type", "text/plain")
		refused(t, plain.post(consoleapi.RouteInstructions, stopWork), consoleapi.Invalid, "application/json")
		refused(t, c.get(consoleapi.RouteInstructions), consoleapi.WrongMethod, "POST")
		apptest.Same(t, "instructions", apptest.Payloads[ops.Instruction](t, app))

		own := c.with("Sec-Fetch-Site", "same-origin").with("Origin", "http://localhost")
		apptest.Equal(t, "status", own.post(consoleapi.RouteInstructions, stopWork).Code, http.StatusOK)
	})
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return copy(p, strings.Repeat(" ", len(p))), nil
}

func TestOversizedRequestsAreRefusedUnread(t *testing.T) {
	c, body := connect(t, idleApp(t), asAlice), &endless{}
	refused(t, c.send(http.MethodPost, consoleapi.RouteInstructions, io.LimitReader(body, 1<<30)), consoleapi.TooLarge, "64 KiB")
	if body.read > 2*consoleapi.MaxBodyBytes {
		t.Errorf("read %d bytes", body.read)
	}
	refused(t, c.post(consoleapi.RouteInstructions, strings.Repeat(" ", consoleapi.MaxBodyBytes+1)), consoleapi.TooLarge, "64 KiB")
	refused(t, c.get(consoleapi.RouteEvents+"?tag="+strings.Repeat("a", consoleapi.MaxQueryBytes)), consoleapi.TooLarge, "256 KiB")
}

func TestLoopback(t *testing.T) {
	for _, test := range []struct {
		peer, host, header string
		admitted           bool
	}{
		{"127.0.0.1:9", "localhost:8080", "", true},
		{"127.0.0.1:9", "LOCALHOST", "", true},
		{"127.0.0.2:9", "127.0.0.1:8080", "", true},
		{"[::1]:9", "[::1]:8080", "", true},
		{"[::ffff:127.0.0.1]:9", "[::1]", "", true},
		{"192.0.2.1:9", "localhost:8080", "", false},
		{"@", "localhost", "", false},
		{"127.0.0.1:9", "rebound.example:8080", "", false},
		{"127.0.0.1:9", "localhost.example", "", false},
		{"127.0.0.1:9", "127.0.0.1.example", "", false},
		{"127.0.0.1:9", "0.0.0.0:8080", "", false},
		{"127.0.0.1:9", "", "", false},
		{"127.0.0.1:9", "localhost", "X-Forwarded-For", false},
		{"127.0.0.1:9", "localhost", "Forwarded", false},
		{"127.0.0.1:9", "localhost", "X-Real-IP", false},
	} {
		request := &http.Request{RemoteAddr: test.peer, Host: test.host, Header: http.Header{}}
		request.Header.Set(test.header, "192.0.2.1")
		permit, err := console.Loopback()(request)
		if (err == nil) != test.admitted || permit.MayOperate != test.admitted || test.admitted && permit.Who != "localhost" {
			t.Errorf("%+v: got %+v, %v", test, permit, err)
		}
	}
}

func TestTokenAdmitsBrowsersAndScripts(t *testing.T) {
	asSaved, err := console.Token(secret + "\r\n")
	apptest.Must(t, err)
	c := connect(t, idleApp(t), asSaved)
	basic := func(name, password string) string {
		request := httptest.NewRequest(http.MethodGet, "/", nil)
		request.SetBasicAuth(name, password)
		return request.Header.Get("Authorization")
	}
	for credentials, who := range map[string]string{
		"Bearer " + secret: "token", "bearer " + secret: "token", basic("", secret): "token", basic("Zoë", secret): "Zoë",
	} {
		status := answered[consoleapi.Status](t, http.StatusOK, c.with("Authorization", credentials).get(consoleapi.RouteStatus))
		apptest.Equal(t, "who", status.Who, who)
		apptest.Equal(t, "may operate", status.MayOperate, true)
	}
	for _, credentials := range []string{"", "Bearer", secret, "Bearer " + secret[1:], "Bearer " + secret + "0", basic(secret, "")} {
		response := c.with("Authorization", credentials).get("?token=" + secret + "&access_token=" + secret)
		refused(t, response, consoleapi.Unauthenticated, "token")
		if challenge := response.Header().Get("WWW-Authenticate"); !strings.HasPrefix(challenge, "Basic ") {
			t.Errorf("a browser would not ask: %q", challenge)
		}
	}
}

func TestTokenMustBeLong(t *testing.T) {
	for _, short := range []string{"", "hunter2", strings.Repeat(" ", 20)} {
		if _, err := console.Token(short); err == nil || !strings.Contains(err.Error(), "at least 16") {
			t.Errorf("%q: %v", short, err)
		}
	}
}
