package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/duly-go/duly/examples/banking/transfers"
)

const maxAnswerBytes = 64 << 10

// HTTP posts each transfer to a URL, with its key in the Idempotency-Key header.
type HTTP struct {
	url    string
	client *http.Client
}

// NewHTTP makes the adapter. It refuses a URL that could only ever look like an outage.
func NewHTTP(address string) (*HTTP, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, fmt.Errorf("gateway %q is not an HTTP URL: write it like http://localhost:9000/transfers", address)
	}
	// Following a redirect could pay elsewhere, or take a login page for a payment.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	// The default keeps two idle connections, so many workers would keep dialling.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, math.MaxInt
	return &HTTP{url: address, client: &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

type payment struct {
	To    string `json:"to"`
	Cents int64  `json:"cents"`
}

// Execute implements [transfers.Gateway]. It waits for an answer until ctx ends.
func (g *HTTP) Execute(ctx context.Context, to string, cents int64, key string) (string, error) {
	body, err := json.Marshal(payment{To: to, Cents: cents})
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.url, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", key)
	response, err := g.client.Do(request)
	if err != nil {
		return "", fmt.Errorf("%w: %w", transfers.ErrGatewayDown, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode == http.StatusTooManyRequests {
		return "", fmt.Errorf("%w: HTTP 429", transfers.BusyError{Wait: retryAfter(response.Header)})
	}
	if err != nil {
		// Half an answer is none. Asking again under the same key is safe.
		return "", fmt.Errorf("%w: its answer broke off: %w", transfers.ErrGatewayDown, err)
	}
	return interpret(response.StatusCode, bytes.TrimSpace(answer))
}

// retryAfter reads the header, which holds seconds or a date. It returns 0 unless
// that asks for a wait.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	// The date is by the gateway's clock, which may differ from ours.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}

func interpret(status int, answer []byte) (reference string, err error) {
	said := fmt.Sprintf("HTTP %d", status)
	if len(answer) > 0 {
		said += fmt.Sprintf(" %.200q", answer)
	}
	switch {
	case status == http.StatusOK:
		var paid struct{ Reference string }
		if err := json.Unmarshal(answer, &paid); err != nil || paid.Reference == "" {
			// Neither paid nor unpaid is safe to assume, and a retry would hear the same.
			return "", fmt.Errorf("the gateway may have paid, but gave no reference: %s", said)
		}
		return paid.Reference, nil
	case status == http.StatusPaymentRequired:
		return "", fmt.Errorf("%w: %s", transfers.ErrDeclined, said)
	case status == http.StatusUnprocessableEntity:
		return "", fmt.Errorf("%w: %s", transfers.ErrRefused, said)
	case status/100 == 5:
		return "", fmt.Errorf("%w: %s", transfers.ErrGatewayDown, said)
	default:
		return "", fmt.Errorf("the gateway gave an unexpected answer: %s", said)
	}
}
