package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/ops"
)

// Scripts rely on these, so they never change.
const (
	exitDone           = 0
	exitFailed         = 1
	exitInvalid        = 2
	exitRefused        = 3
	exitUnhealthy      = 4
	exitUnavailable    = 5
	exitOutcomeUnknown = 6
	exitDenied         = 7
	exitInterrupted    = 130
	exitClosedPipe     = 141
)

const exitCodesHelp = "Exit codes: 0 done, 1 failed, 2 wrong arguments or input, 3 refused, 4 damaged or unhealthy, " +
	"5 unavailable, 6 outcome unknown, 7 not authorized, 130 interrupted."

// An exitError is a failure of the program's own finding.
type exitError struct {
	code int
	error
}

func fail(code int, format string, args ...any) error {
	return exitError{code, fmt.Errorf(format, args...)}
}

func usage(format string, args ...any) error { return fail(exitInvalid, format, args...) }

func exitCodeOf(ctx context.Context, err error) int {
	if own, ok := errors.AsType[exitError](err); ok {
		return own.code
	}
	if _, ok := errors.AsType[*ops.DamageError](err); ok {
		return exitUnhealthy
	}
	if answer, ok := errors.AsType[*consoleapi.Error](err); ok {
		switch answer.Code {
		case consoleapi.Unauthenticated, consoleapi.Forbidden:
			return exitDenied
		case consoleapi.NotFound, consoleapi.NotClustered:
			return exitInvalid
		}
	}
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, dcb.ErrOutcomeUnknown):
		return exitOutcomeUnknown
	case ctx.Err() != nil:
		return exitInterrupted
	case errors.Is(err, syscall.EPIPE):
		return exitClosedPipe
	case errors.Is(err, dcb.ErrInvalid), errors.Is(err, ops.ErrUnknownProcessor), errors.Is(err, fs.ErrNotExist):
		return exitInvalid
	case errors.Is(err, dcb.ErrRejected):
		return exitRefused
	case errors.Is(err, dcb.ErrUnavailable):
		return exitUnavailable
	}
	return exitFailed
}
