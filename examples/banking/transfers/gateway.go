package transfers

import (
	"context"
	"errors"
	"time"
)

// A Gateway is the port through which money leaves the bank.
type Gateway interface {
	// Execute pays once for each key, and answers a repeat with the reference of
	// that payment. An error that matches none of those below stops the automation.
	Execute(ctx context.Context, to string, cents int64, key string) (reference string, err error)
}

// The failures of a [Gateway] that the automation has a plan for.
var (
	// ErrDeclined says that nothing was paid, and that a later attempt may be.
	ErrDeclined = errors.New("declined")
	// ErrRefused says that nothing was paid, and that nothing ever will be.
	ErrRefused = errors.New("rejected")
	// ErrGatewayDown says nothing about the transfer, which may even be paid.
	ErrGatewayDown = errors.New("the gateway is down")
)

// A BusyError says that nothing was paid, and that the gateway wants no calls for a while.
type BusyError struct {
	// Wait is 0 if the gateway did not say for how long.
	Wait time.Duration
}

func (BusyError) Error() string { return "the gateway has too many calls" }
