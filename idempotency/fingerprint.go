package idempotency

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// ErrKeyReused reports a key that came back with another [Fingerprint].
var ErrKeyReused = errors.New("the idempotency key was first used for a different request: give each request its own key")

// A Fingerprint sums up the request that a key was given to. When two attempts
// under one key both carry one and they differ, the second is refused with
// [ErrKeyReused] instead of being answered with the first one's result.
type Fingerprint string

// NewFingerprint hashes a request. Pass a form that is the same on every
// retry, such as the JSON encoding of the decoded command.
func NewFingerprint(request []byte) Fingerprint {
	sum := sha256.Sum256(request)
	return Fingerprint(hex.EncodeToString(sum[:16]))
}

// Contradicts reports whether both fingerprints are set and differ.
func (f Fingerprint) Contradicts(other Fingerprint) bool {
	return f != "" && other != "" && f != other
}
