package console

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/processor"
)

const (
	requestTimeout = 10 * time.Second
	// grace is how long work has after its deadline to report its own, better error.
	grace = 500 * time.Millisecond
	// transferTimeout bounds a client that sends or reads slowly.
	transferTimeout = 30 * time.Second
	maxWhoBytes     = 200
)

// limitTime bounds a request, whatever timeouts its server has.
func limitTime(w http.ResponseWriter, r *http.Request) (*http.Request, context.CancelFunc) {
	// A writer that takes no deadlines leaves slow clients to its server.
	connection, deadline := http.NewResponseController(w), time.Now().Add(transferTimeout)
	_ = connection.SetWriteDeadline(deadline)
	if r.ContentLength != 0 {
		_ = connection.SetReadDeadline(time.Now().Add(requestTimeout))
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	return r.WithContext(ctx), cancel
}

// within returns soon after ctx ends, even if work hangs in a call to the disk.
func within[T any](ctx context.Context, ifHung error, work func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		done <- processor.Guard(func() (err error) {
			value, err = work()
			return err
		})
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return value, err
	case <-time.After(grace):
		return none, ifHung
	}
}

func reading[T any](suffix string, read func(context.Context, request) (T, error)) route {
	return route{suffix: suffix, method: http.MethodGet, serve: func(w http.ResponseWriter, r request) {
		answer(w, r, context.DeadlineExceeded, func() (T, error) { return read(r.Context(), r) })
	}}
}

func operating[In, Out any](suffix string, operate func(ctx context.Context, who string, body In) (Out, error)) route {
	return route{suffix: suffix, method: http.MethodPost, serve: func(w http.ResponseWriter, r request) {
		if err := r.permit.checkOperator(); err != nil {
			writeError(w, err)
			return
		}
		body, err := readBody[In](w, r.Request)
		if err != nil {
			writeError(w, err)
			return
		}
		unknown := consoleapi.Errorf(consoleapi.OutcomeUnknown,
			"no answer in time, so it may or may not take effect: look before you repeat it")
		answer(w, r, unknown, func() (Out, error) { return operate(r.Context(), r.permit.Who, body) })
	}}
}

func (p Permit) checkOperator() error {
	switch {
	case !p.MayOperate:
		return consoleapi.Errorf(consoleapi.Forbidden, "you may read, but not operate")
	case strings.TrimSpace(p.Who) == "":
		return consoleapi.Errorf(consoleapi.Forbidden, "an operator needs a name, and the authorizer gave none: set Permit.Who")
	case len(p.Who) > maxWhoBytes || !utf8.ValidString(p.Who) || strings.ContainsFunc(p.Who, unicode.IsControl):
		return consoleapi.Errorf(consoleapi.Forbidden, "the name %.60q cannot be recorded: use at most %d bytes of printable text",
			p.Who, maxWhoBytes)
	}
	return nil
}

func readBody[T any](w http.ResponseWriter, r *http.Request) (none T, _ error) {
	// No form can send this type, which also stops browsers that name no origin.
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return none, consoleapi.Errorf(consoleapi.Invalid, "the body must be JSON: send it with Content-Type: application/json")
	}
	tooLarge := consoleapi.Errorf(consoleapi.TooLarge, "the body is over the limit of 64 KiB")
	if r.ContentLength > consoleapi.MaxBodyBytes {
		return none, tooLarge
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, consoleapi.MaxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return none, tooLarge
	}
	var body T
	if err == nil {
		body, err = consoleapi.DecodeStrictly[T](data)
	}
	if err != nil {
		return none, consoleapi.Errorf(consoleapi.Invalid, "the body cannot be read: %.200v", err)
	}
	return body, nil
}

func answer[T any](w http.ResponseWriter, r request, ifHung error, work func() (T, error)) {
	value, err := within(r.Context(), ifHung, work)
	if err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, http.StatusOK, value)
}

func writeError(w http.ResponseWriter, err error) {
	coded := consoleapi.ErrorOf(err)
	writeJSON(w, coded.Code.HTTPStatus(), coded)
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // payloads keep their bytes; no browser takes this type for a page
	if err := encoder.Encode(value); err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // a client that has left needs no answer
}

// listOf keeps an empty list from being encoded as null.
func listOf[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
