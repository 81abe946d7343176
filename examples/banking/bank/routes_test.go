package bank

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/examples/banking/gateway"
)

type client struct {
	*testing.T
	routes http.Handler
}

func (c client) post(key, body string, status int, holds string) {
	c.Helper()
	r := httptest.NewRequest(http.MethodPost, "/commands", strings.NewReader(body))
	r.Header.Set("Idempotency-Key", key)
	c.expect(r, status, holds)
}

func (c client) get(path string, status int, holds string) {
	c.Helper()
	c.expect(httptest.NewRequest(http.MethodGet, path, nil), status, holds)
}

func (c client) expect(r *http.Request, status int, holds string) {
	c.Helper()
	w := httptest.NewRecorder()
	c.routes.ServeHTTP(w, r)
	if w.Code != status || !strings.Contains(w.Body.String(), holds) {
		c.Errorf("got %d %s, want %d with %s", w.Code, w.Body, status, holds)
	}
}

const (
	open    = `{"command":"OpenAccount","account":"a/1"}`
	deposit = `{"command":"Deposit","account":"a/1","cents":500}`
)

func TestACommandTakesEffectOncePerKey(t *testing.T) {
	c := client{t, start(t, &gateway.Simulator{}).Routes()}
	c.post("d", deposit, 422, "does not exist")
	c.post("o", open, 200, `"duplicate":false`)
	c.post("d", deposit, 200, `"duplicate":false`)
	c.post("d", `{"key":"d", "cents":500, "account":"a/1", "command":"Deposit"}`, 200, `"duplicate":true`)
	c.post("d", strings.Replace(deposit, "500", "501", 1), 409, "different request")
	c.get("/accounts/a%2F1", 200, `"cents":500,`)
	c.get("/accounts/a2", 404, "not found")
}

func TestAMalformedRequestChangesNothing(t *testing.T) {
	c := client{t, start(t, &gateway.Simulator{}).Routes()}
	c.post("", open, 400, "Idempotency-Key")
	c.post(strings.Repeat("k", 257), open, 400, "over the limit")
	c.post("k", "", 400, "JSON")
	c.post("k", `{"command":"Rob"}`, 400, "unknown command")
	c.post("k", `{"key":"other","command":"OpenAccount","account":"a1"}`, 400, "differs")
	c.post("k", open+strings.Repeat(" ", 1<<20), 400, "too large")
	c.get("/summary", 200, `"accounts":0,`)
}

func TestADeadLetterIsShownAndRefunded(t *testing.T) {
	b := start(t, &gateway.Simulator{})
	c := client{t, b.Routes()}
	c.get("/dead-letters", 200, "[]")
	c.post("o", open, 200, "")
	c.post("d", deposit, 200, "")
	c.post("t", `{"command":"RequestTransfer","account":"a/1","transfer":"t1","to":"SIM-DECLINED","cents":200}`, 200, "")
	_, err := b.Settle(t.Context())
	must(t, err)
	c.get("/dead-letters", 200,
		`[{"transfer":"t1","account":"a/1","to":"SIM-DECLINED","cents":200,"reason":"declined: try again later","attempts":3,`)
	c.get("/accounts/a%2F1", 200, `"cents":500,"centsPending":0`)
}

func TestAStoreThatCannotAnswerMeansTryAgain(t *testing.T) {
	backend, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "bank.db"))
	must(t, err)
	b, err := Build(backend, Config{Gateway: &gateway.Simulator{}})
	must(t, err)
	must(t, backend.Close())
	c := client{t, b.Routes()}
	c.post("o", open, 503, "closed")
	c.get("/summary", 503, "closed")
}
