package bank

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/accounts"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/examples/banking/request"
	"github.com/duly-go/duly/examples/banking/transfers"
	"github.com/duly-go/duly/idempotency"
)

// answerWithin ends the wait for a store that cannot answer, as without a quorum.
const answerWithin = 5 * time.Second

var (
	errMalformed = errors.New("malformed request")
	errNotFound  = errors.New("not found")
)

// Routes returns the bank's HTTP API. Every read shows all writes that any
// instance acknowledged before it.
func (b *Bank) Routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("POST /commands", http.MaxBytesHandler(asJSON(b.postCommand), request.MaxBytes))
	mux.Handle("GET /accounts/{id}", asJSON(b.getAccount))
	mux.Handle("GET /dead-letters", asJSON(b.getDeadLetters))
	mux.Handle("GET /summary", asJSON(func(r *http.Request) (Summary, error) { return b.Summary.Latest(r.Context()) }))
	return mux
}

type receipt struct {
	Position  dcb.Position `json:"position"`
	Duplicate bool         `json:"duplicate"`
}

func (b *Bank) postCommand(r *http.Request) (receipt, error) {
	keys := r.Header.Values("Idempotency-Key")
	if len(keys) != 1 || keys[0] == "" {
		return receipt{}, fmt.Errorf("%w: give it one Idempotency-Key header, the same on every retry", errMalformed)
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return receipt{}, fmt.Errorf("%w: cannot read a body of up to %d bytes: %w", errMalformed, request.MaxBytes, err)
	}
	parsed, err := request.Parse(body, keys[0])
	if err != nil {
		return receipt{}, fmt.Errorf("%w: %w", errMalformed, err)
	}
	result, err := b.Submit(r.Context(), parsed, "http")
	return receipt{Position: result.Position, Duplicate: result.Duplicate}, err
}

func (b *Bank) getAccount(r *http.Request) (accounts.Account, error) {
	ledger, err := b.Balances.Latest(r.Context())
	if err != nil {
		return accounts.Account{}, err
	}
	account, known := ledger.Get(domain.AccountID(r.PathValue("id")))
	if !known {
		return account, fmt.Errorf("account %.80q: %w", r.PathValue("id"), errNotFound)
	}
	return account, nil
}

func (b *Bank) getDeadLetters(r *http.Request) (transfers.DeadLetters, error) {
	letters, err := b.DeadLetters.Latest(r.Context())
	if letters == nil {
		letters = transfers.DeadLetters{} // [] rather than null
	}
	return letters, err
}

func asJSON[T any](answer func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
		defer cancel()
		body, err := answer(r.WithContext(ctx))
		w.Header().Set("Content-Type", "application/json")
		// A write fails only if the client has gone, and then there is nobody to tell.
		if err != nil {
			w.WriteHeader(statusOf(err))
			_ = json.NewEncoder(w).Encode(map[string]string{"error": err.Error()})
			return
		}
		_ = json.NewEncoder(w).Encode(body)
	})
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, idempotency.ErrKeyReused):
		return http.StatusConflict
	case errors.Is(err, errMalformed), errors.Is(err, dcb.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, errNotFound):
		return http.StatusNotFound
	case errors.Is(err, dcb.ErrRejected):
		return http.StatusUnprocessableEntity
	default:
		// Even if the outcome is unknown, a repeat under the same key is safe.
		return http.StatusServiceUnavailable
	}
}
