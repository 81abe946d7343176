package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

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
	return &HTTP{url: address, client: &http.Client{CheckRedirect: stay}}, nil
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
	if err != nil {
		// Half an answer is none. Asking again under the same key is safe.
		return "", fmt.Errorf("%w: its answer broke off: %w", transfers.ErrGatewayDown, err)
	}
	return interpret(response.StatusCode, bytes.TrimSpace(answer))
}

func interpret(status int, answer []byte) (reference string, err error) {
	said := fmt.Sprintf("HTTP %d", status)
	if len(answer) > 0 {
		said += fmt.Sprintf(" %.200q", answer)
	}
	switch {
	case status == http.StatusOK:
		var paid struct{ Reference string }
		if json.Unmarshal(answer, &paid) != nil || paid.Reference == "" {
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
