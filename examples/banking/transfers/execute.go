package transfers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/idempotency"
)

const maxAttempts = 3

var errNotRecorded = errors.New("paid, but not recorded")

type executor struct {
	gateway    Gateway
	retryDelay time.Duration
}

// outcomeKey is the same on every delivery of a transfer, so the gateway pays
// once. Both endings are stored under it, so no transfer is paid and refunded.
func outcomeKey(t item) idempotency.Key { return t.Key("transfer") }

func (x executor) handle(ctx context.Context, w *automation.Writer, t item) error {
	key := outcomeKey(t)
	reference, err := x.gateway.Execute(ctx, t.Value.To, t.Value.Cents, key.String())
	if busy, ok := errors.AsType[BusyError](err); ok {
		// Every worker waits. The transfer keeps its place, and onFailure is not asked.
		return automation.RetryAfter(cmp.Or(busy.Wait, x.retryDelay), err)
	}
	if err != nil {
		return err
	}
	executed := domain.TransferExecuted{Transfer: t.ID, Account: t.Value.Account, Cents: t.Value.Cents, Reference: reference}
	if _, err := w.Raise(ctx, executed, key); err != nil {
		return fmt.Errorf("%w: %w", errNotRecorded, err)
	}
	return nil
}

// onFailure asks whose problem it is. Money goes back only when the gateway has
// said that it did not pay.
func (x executor) onFailure(ctx context.Context, w *automation.Writer, t item, cause error) (automation.FailureAction, error) {
	attempt := t.Value.Attempts + 1
	switch {
	case errors.Is(cause, errNotRecorded), errors.Is(cause, ErrGatewayDown), errors.Is(cause, context.DeadlineExceeded):
		// The store's or the gateway's: the transfers behind would fare no better.
		return automation.RetryItem, nil
	case errors.Is(cause, ErrDeclined) && attempt < maxAttempts:
		return automation.ContinueAndRetryItemLater, x.postpone(ctx, w, t, attempt, cause)
	case errors.Is(cause, ErrDeclined), errors.Is(cause, ErrRefused):
		return automation.ContinueAndRetryItemLater, abandon(ctx, w, t, attempt, cause)
	default:
		// Nobody planned for it, so a person decides whether carrying on is safe.
		return automation.StopAutomation, nil
	}
}

func (x executor) postpone(ctx context.Context, w *automation.Writer, t item, attempt int, cause error) error {
	_, err := w.Raise(ctx, domain.TransferAttemptFailed{
		Transfer: t.ID, Reason: cause.Error(), Attempt: attempt, NextAttemptDueAt: w.Now().Add(x.retryDelay << (attempt - 1)),
	}, t.Key("transfer-attempt-failed").WithInt(attempt))
	return err
}

func abandon(ctx context.Context, w *automation.Writer, t item, attempt int, cause error) error {
	_, err := w.Raise(ctx, domain.TransferAbandoned{
		Transfer: t.ID, Account: t.Value.Account, To: t.Value.To, Cents: t.Value.Cents, Reason: cause.Error(), Attempts: attempt,
	}, outcomeKey(t))
	return err
}
