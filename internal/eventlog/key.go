package eventlog

import (
	"context"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

// Lookup implements [dcb.Store].
func (l *Log) Lookup(ctx context.Context, key string, fingerprint idempotency.Fingerprint) (dcb.Result, error) {
	return WithReader(ctx, l, func(c *Conn) (dcb.Result, error) { return c.lookup(key, fingerprint) })
}

func (c *Conn) lookup(key string, fingerprint idempotency.Fingerprint) (dcb.Result, error) {
	if key == "" {
		return dcb.Result{}, nil
	}
	var first, last dcb.Position
	var stored idempotency.Fingerprint
	err := c.Query("SELECT first, last, fingerprint FROM keys WHERE key = ?", func(r Row) bool {
		first, last, stored = dcb.Position(r.Integer(0)), dcb.Position(r.Integer(1)), idempotency.Fingerprint(r.Text(2))
		return false
	}, key)
	switch {
	case err != nil || last == 0:
		return dcb.Result{}, err
	case stored.Contradicts(fingerprint):
		return dcb.Result{}, fmt.Errorf("key %.80q: %w", key, idempotency.ErrKeyReused)
	}
	events, err := c.RecordsBetween(first, last)
	if err != nil {
		return dcb.Result{}, err
	}
	return dcb.Result{Position: last, Events: events, Duplicate: true}, nil
}
