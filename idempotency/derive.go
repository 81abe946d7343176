package idempotency

import (
	"crypto/sha256"

	"github.com/oklog/ulid/v2"
)

// DeriveID returns the id of an entity that is created because of an event.
// The same event and purpose always give the same id, so a repeated reaction
// names the entity it made the first time. The id has the form of a ULID.
func DeriveID[ID, EventID ~string](event EventID, purpose string) ID {
	sum := sha256.Sum256([]byte(string(event) + "\x00" + purpose))
	id := ulid.ULID(sum[:16])
	if cause, err := ulid.ParseStrict(string(event)); err == nil {
		// Sharing the event's timestamp keeps new ids together in the tag index.
		copy(id[:6], cause[:6])
	}
	return ID(id.String())
}
