//go:build !cgo

package eventlog

import "context"

func overwrite(context.Context, *Conn, *Conn) error { return CheckDriver() }
