package bank

import (
	"context"
	"errors"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/request"
	"github.com/duly-go/duly/idempotency"
)

const requestStream = "requests"

// requestDismissed spends the key of a request that changed nothing.
type requestDismissed struct {
	// Rejection is empty if there was just nothing to do.
	Rejection string `json:"rejection,omitempty"`
}

func (requestDismissed) EventType() string { return "RequestDismissed" }
func (requestDismissed) Stream() string    { return requestStream }

// Submit executes a request under its key, so that a repeat returns the first
// result. A rejection spends no key: the client may try again when things have changed.
func (b *Bank) Submit(ctx context.Context, r request.Request, channel string) (dcb.Result, error) {
	result, err := b.Execute(ctx, r.Command,
		dcb.WithKey(idempotency.NewKey("request", r.Key)), dcb.WithFingerprint(r.Fingerprint), dcb.WithChannel(channel))
	if dismissed, absent := dcb.Raised[requestDismissed](result); absent == nil && dismissed.Data.Rejection != "" {
		return dcb.Result{}, dcb.Reject("%s", dismissed.Data.Rejection)
	}
	return result, err
}

// SubmitFinal is [Bank.Submit] for a request that may be replayed long after its
// turn, such as a line of a file. It stores a rejection or an empty decision too.
// Otherwise a transfer that line 1 could not afford would be paid by the next run,
// out of line 2's deposit.
func (b *Bank) SubmitFinal(ctx context.Context, r request.Request, channel string) error {
	result, err := b.Submit(ctx, r, channel)
	switch {
	case errors.Is(err, dcb.ErrRejected):
		r.Command = dcb.Raise(requestDismissed{Rejection: err.Error()})
	case err == nil && len(result.Events) == 0:
		r.Command = dcb.Raise(requestDismissed{})
	default:
		return err
	}
	// If the key was spent meanwhile, that answer stands.
	_, err = b.Submit(ctx, r, channel)
	return err
}
