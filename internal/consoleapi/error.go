package consoleapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// A Code says for programs why a request failed.
type Code string

// The codes of an [Error].
const (
	Invalid          Code = "invalid"
	Unauthenticated  Code = "unauthenticated"
	Forbidden        Code = "forbidden"
	NotFound         Code = "not-found"
	UnknownProcessor Code = "unknown-processor"
	NotClustered     Code = "not-clustered"
	WrongMethod      Code = "wrong-method"
	Rejected         Code = "rejected"
	TooLarge         Code = "too-large"
	Internal         Code = "internal"
	Unavailable      Code = "unavailable"
	OutcomeUnknown   Code = "outcome-unknown"
)

// HTTPStatus returns the status that goes with the code.
func (c Code) HTTPStatus() int {
	switch c {
	case Invalid:
		return http.StatusBadRequest
	case Unauthenticated:
		return http.StatusUnauthorized
	case Forbidden:
		return http.StatusForbidden
	case NotFound, UnknownProcessor, NotClustered:
		return http.StatusNotFound
	case WrongMethod:
		return http.StatusMethodNotAllowed
	case Rejected:
		return http.StatusConflict
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case Unavailable:
		return http.StatusServiceUnavailable
	case OutcomeUnknown:
		return http.StatusGatewayTimeout
	default:
		return http.StatusInternalServerError
	}
}

// An Error is the body of a failed request. With [errors.Is] it matches the
// error that the app's own method would have returned.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
}

// Errorf makes an [Error].
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// ErrorOf gives any error its code.
func ErrorOf(err error) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	for _, code := range []Code{OutcomeUnknown, UnknownProcessor, Rejected, Invalid, Unavailable} {
		if errors.Is(err, code.sentinel()) {
			return &Error{Code: code, Message: err.Error()}
		}
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Errorf(Unavailable, "no answer in time: check the disk, and the quorum of a cluster (%v)", err)
	case errors.Is(err, dcb.ErrClosed), errors.Is(err, context.Canceled):
		return &Error{Code: Unavailable, Message: err.Error()}
	default:
		return &Error{Code: Internal, Message: err.Error()}
	}
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }

// Unwrap returns the error that the code stands for, if there is one.
func (e *Error) Unwrap() error { return e.Code.sentinel() }

func (c Code) sentinel() error {
	switch c {
	case Invalid, TooLarge:
		return dcb.ErrInvalid
	case UnknownProcessor:
		return ops.ErrUnknownProcessor
	case Rejected:
		return dcb.ErrRejected
	case Unavailable:
		return dcb.ErrUnavailable
	case OutcomeUnknown:
		return dcb.ErrOutcomeUnknown
	default:
		return nil
	}
}
