package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/ops"
)

const (
	// requestTimeout is well past the time after which a console gives up by itself.
	requestTimeout = 30 * time.Second
	maxAnswerBytes = 64 << 20
)

// A remote is a deployment behind its console's JSON API.
type remote struct {
	base   *url.URL
	token  string
	client *http.Client
}

func (in *invocation) console() (*remote, error) {
	if in.URL == "" {
		return nil, usage("this command asks a running node: give its console with --url URL")
	}
	base, err := url.Parse(in.URL)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, usage("--url is not a web address: write it as http://localhost:8080/ops/")
	case base.User != nil || base.RawQuery != "":
		return nil, usage("--url takes no credentials or parameters: put the token in $DULY_TOKEN or --token-file")
	}
	token, err := in.token()
	if err != nil {
		return nil, err
	}
	address, _ := netip.ParseAddr(base.Hostname())
	if token != "" && base.Scheme == "http" && base.Hostname() != "localhost" && !address.IsLoopback() {
		in.note("the token travels unencrypted to %s: use https", base.Host)
	}
	base.Fragment = ""
	return &remote{base: base, token: token, client: &http.Client{
		Timeout: requestTimeout,
		// A redirect would take the token elsewhere, or turn an instruction into a read.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func (in *invocation) token() (string, error) {
	token := in.getenv("DULY_TOKEN")
	if in.TokenFile != "" {
		content, err := os.ReadFile(in.TokenFile)
		if err != nil {
			return "", usage("read the token: %w", err)
		}
		token = strings.TrimPrefix(string(content), "\ufeff")
	}
	token = strings.TrimSpace(token)
	if escape(token) != token {
		return "", usage("the token is not one line of text: give the token and nothing else")
	}
	return token, nil
}

func (r *remote) close() { r.client.CloseIdleConnections() }

func (r *remote) overview(ctx context.Context) (overview, error) {
	return get[overview](ctx, r, consoleapi.RouteStatus, nil)
}

func (r *remote) items(ctx context.Context, request ops.ItemsRequest) (ops.ItemsPage, error) {
	return get[ops.ItemsPage](ctx, r, consoleapi.RouteItems, consoleapi.ItemsValues(request))
}

func (r *remote) events(ctx context.Context, request consoleapi.EventsRequest) (consoleapi.EventsPage, error) {
	return get[consoleapi.EventsPage](ctx, r, consoleapi.RouteEvents, request.Values())
}

// fingerprints returns none, since the API does not give them out.
func (*remote) fingerprints(_ context.Context, events []dcb.Record) ([]idempotency.Fingerprint, error) {
	return make([]idempotency.Fingerprint, len(events)), nil
}

func (r *remote) instruct(ctx context.Context, i ops.Instruction) (ops.Instruction, error) {
	body := consoleapi.Instruction{
		Action: i.Action, Processor: i.Processor, Reason: i.Reason, Event: i.Event, Item: i.Item, Matching: i.Matching, To: i.To,
	}
	return post[ops.Instruction](ctx, r, consoleapi.RouteInstructions, i.By, body)
}

func get[Answer any](ctx context.Context, r *remote, route string, values url.Values) (answer Answer, err error) {
	address := r.base.JoinPath(route)
	address.RawQuery = values.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return answer, err
	}
	answer, err = exchange[Answer](r, request, "")
	if errors.Is(err, errNoAnswer) {
		err = fail(exitUnavailable, "%w", err)
	}
	return answer, cmp.Or(ctx.Err(), err)
}

func post[Answer, Body any](ctx context.Context, r *remote, route, by string, body Body) (answer Answer, err error) {
	if strings.Contains(by, ":") {
		return answer, usage("--by %q holds a colon, which a console cannot be sent: leave that out", by)
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.base.JoinPath(route).String(), bytes.NewReader(encoded))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/json")
	switch answer, err = exchange[Answer](r, request, by); {
	case !errors.Is(err, errNoAnswer):
		return answer, err
	case connected.Load():
		return answer, fail(exitOutcomeUnknown, "%w\nIt may have taken effect all the same: look before repeating it", err)
	}
	return answer, fail(exitUnavailable, "%w", err)
}

var errNoAnswer = errors.New("no answer from the console")

func exchange[Answer any](r *remote, request *http.Request, by string) (answer Answer, err error) {
	if by == "" && r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	} else {
		request.SetBasicAuth(cmp.Or(by, loginName()), r.token)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return answer, fmt.Errorf("%w at %s: %w", errNoAnswer, r.base, cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return answer, fmt.Errorf("%w at %s: %w", errNoAnswer, r.base, err)
	}
	if response.StatusCode != http.StatusOK || json.Unmarshal(body, &answer) != nil {
		return answer, r.failureOf(response, body)
	}
	return answer, nil
}

// failureOf tells the console's own errors from those of whatever stands before it.
func (r *remote) failureOf(response *http.Response, body []byte) error {
	own := &consoleapi.Error{}
	isOwn := json.Unmarshal(body, own) == nil && own.Code != "" && own.Message != ""
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized && r.token == "":
		return fail(exitDenied, "the console wants a token: put it in $DULY_TOKEN or --token-file")
	case status == http.StatusUnauthorized:
		return fail(exitDenied, "the console does not accept the token: check $DULY_TOKEN or --token-file")
	case isOwn:
		return own
	case status == http.StatusForbidden:
		return fail(exitDenied, "%s answers %q", r.base, response.Status)
	case status >= http.StatusInternalServerError:
		return fmt.Errorf("%w at %s: %q", errNoAnswer, r.base, response.Status)
	case response.Header.Get("Location") != "":
		return usage("%s redirects to %.200q: give --url the console's own address", r.base, response.Header.Get("Location"))
	}
	return usage("%s is not a console, and answers %q: give --url the path where one is mounted, such as /ops/", r.base, response.Status)
}
