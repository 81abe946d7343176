//go:build !cgo

package eventlog

import "context"

func overwrite(context.Context, *conn, *conn) error { return checkDriver() }
