package eventlog

import (
	"context"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

// Lookup implements [dcb.Store].
func (l *Log) Lookup(ctx context.Context, key string, fingerprint idempotency.Fingerprint) (dcb.Result, error) {
	return withReader(ctx, l, func(c *conn) (dcb.Result, error) { return c.lookup(key, fingerprint) })
}

func (c *conn) lookup(key string, fingerprint idempotency.Fingerprint) (dcb.Result, error) {
	if key == "" {
		return dcb.Result{}, nil
	}
	var first, last dcb.Position
	var stored idempotency.Fingerprint
	err := c.query("SELECT first, last, fingerprint FROM keys WHERE key = ?", func(r row) bool {
		first, last, stored = dcb.Position(r.integer(0)), dcb.Position(r.integer(1)), idempotency.Fingerprint(r.text(2))
		return false
	}, key)
	switch {
	case err != nil || last == 0:
		return dcb.Result{}, err
	case stored.Contradicts(fingerprint):
		return dcb.Result{}, fmt.Errorf("key %.80q: %w", key, idempotency.ErrKeyReused)
	}
	events, err := c.recordsBetween(first, last)
	if err != nil {
		return dcb.Result{}, err
	}
	return dcb.Result{Position: last, Events: events, Duplicate: true}, nil
}
