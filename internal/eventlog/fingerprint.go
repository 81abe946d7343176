package eventlog

import (
	"context"
	"strings"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

// KeyOfAppend returns the event's key without its number within the append.
func KeyOfAppend(event *dcb.Envelope) string {
	key, _, _ := strings.Cut(event.Key, "/")
	return key
}

// Fingerprints returns the fingerprints that were given with the events'
// appends, by [KeyOfAppend].
func (l *Log) Fingerprints(ctx context.Context, events []dcb.Record) (map[string]idempotency.Fingerprint, error) {
	fingerprints := map[string]idempotency.Fingerprint{}
	for i := range events {
		if key := KeyOfAppend(&events[i].Envelope); key != "" {
			fingerprints[key] = ""
		}
	}
	return WithReader(ctx, l, func(c *Conn) (map[string]idempotency.Fingerprint, error) {
		return fingerprints, c.inSnapshot(func(dcb.Position) error {
			for key := range fingerprints {
				err := c.Query("SELECT fingerprint FROM keys WHERE key = +?", func(r Row) bool {
					fingerprints[key] = idempotency.Fingerprint(r.Text(0))
					return false
				}, key)
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
}
