package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/examples/banking/gateway"
	"github.com/duly-go/duly/examples/banking/transfers"
)

func pay(ctx context.Context, t *testing.T, handler http.HandlerFunc) (string, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	adapter, err := gateway.NewHTTP(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return adapter.Execute(ctx, "BE12", 100, "the-key")
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			fmt.Fprint(w, `{"reference":"elsewhere"}`)
			return
		}
		w.Header().Set("Location", "/moved")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestATransferIsPostedUnderItsKey(t *testing.T) {
	reference, err := pay(t.Context(), t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got := fmt.Sprintf("%s %s %s", r.Method, r.Header.Get("Idempotency-Key"), body)
		if got != `POST the-key {"to":"BE12","cents":100}` {
			t.Errorf("the gateway got %s", got)
		}
		fmt.Fprint(w, `{"reference":"GW-7","fee":0}`)
	})
	if reference != "GW-7" || err != nil {
		t.Errorf("got %q, %v", reference, err)
	}
}

func TestWhatAFailureMeans(t *testing.T) {
	var unplanned error
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    error
	}{
		"402":       {answer(402, "low funds"), transfers.ErrDeclined},
		"422":       {answer(422, "\x1b[2J\xff"+strings.Repeat("x", 1<<20)), transfers.ErrRefused},
		"500":       {answer(500, ""), transfers.ErrGatewayDown},
		"503":       {answer(503, ""), transfers.ErrGatewayDown},
		"no answer": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, transfers.ErrGatewayDown},
		"200 that breaks off": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, `{"refer`)
		}, transfers.ErrGatewayDown},
		"200 with a page":       {answer(200, "<html>"), unplanned},
		"200 without reference": {answer(200, "{}"), unplanned},
		"201":                   {answer(201, `{"reference":"GW-1"}`), unplanned},
		"302":                   {answer(302, ""), unplanned},
		"307":                   {answer(307, ""), unplanned},
		"404":                   {answer(404, ""), unplanned},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := pay(t.Context(), t, c.handler)
			if err == nil || len(err.Error()) > 1000 || strings.Contains(err.Error(), "\x1b") {
				t.Fatalf("got %.300q, want a short error that is fit for a terminal", fmt.Sprint(err))
			}
			for _, kind := range []error{transfers.ErrDeclined, transfers.ErrRefused, transfers.ErrGatewayDown} {
				if errors.Is(err, kind) != errors.Is(c.want, kind) {
					t.Errorf("got %v, want %v", err, c.want)
				}
			}
		})
	}
}

func TestA429SaysHowLongToWait(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "99999999999999999999": math.MaxUint32 * time.Second,
		"Mon, 02 Mar 2026 03:01:30 GMT": 90 * time.Second, "Mon, 02 Mar 2026 02:00:00 GMT": 0,
		"": 0, "0": 0, "-5": 0, "soon": 0,
	} {
		_, err := pay(t.Context(), t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Mon, 02 Mar 2026 03:00:00 GMT")
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		if busy, ok := errors.AsType[transfers.BusyError](err); !ok || busy.Wait != want {
			t.Errorf("Retry-After %q gives %v and a wait of %s, want %s", header, err, busy.Wait, want)
		}
	}
}

func TestASilentGatewayIsDownOnceTheCallerGivesUp(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	_, err := pay(ctx, t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		giveUp()
		<-r.Context().Done()
	})
	if !errors.Is(err, transfers.ErrGatewayDown) {
		t.Errorf("got %v", err)
	}
}

func TestAnAddressThatIsNoHTTPURLIsRefused(t *testing.T) {
	for _, address := range []string{"localhost:9000", "ftp://localhost", "http://", "http://a b"} {
		if _, err := gateway.NewHTTP(address); err == nil {
			t.Errorf("%q was accepted", address)
		}
	}
}
