package idempotency_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/duly-go/duly/idempotency"
)

// Every key of up to three parts, drawn from separators and their escapes.
func TestDifferentPartsNeverGiveOneKey(t *testing.T) {
	parts := []string{"a", "A", "1", "a:a", "a@a", "a/1", ":", "@", "%", "%3A", "a%3Aa", " ", "+", "\r\n", "é", "e\u0301"}
	headerSafe := regexp.MustCompile(`^[\w.~%+:@-]+$`)
	made := map[string][]string{}
	var extend func(idempotency.Key, []string)
	extend = func(key idempotency.Key, steps []string) {
		if earlier, taken := made[key.String()]; taken || key.Err() != nil || !headerSafe.MatchString(key.String()) {
			t.Fatalf("%q gives key %q (error %v); made before by %q", steps, key, key.Err(), earlier)
		}
		made[key.String()] = steps
		if len(steps) == 3 {
			return
		}
		for _, part := range parts {
			extend(key.With(part), append(slices.Clone(steps), "With "+part))
			extend(key.At(part), append(slices.Clone(steps), "At "+part))
		}
	}
	for _, part := range parts {
		extend(idempotency.NewKey(part), []string{part})
	}
}

func TestBadPartSpoilsTheKeyForGood(t *testing.T) {
	for mentions, keys := range map[string][]idempotency.Key{
		"empty part":         {idempotency.NewKey(""), idempotency.NewKey("a", "", "b"), idempotency.NewKey("a").At("")},
		"binary ids as text": {idempotency.NewKey("a\x00"), idempotency.NewKey("a").With("\xff")},
		"idempotency.NewKey": {{}},
	} {
		for _, bad := range keys {
			for _, key := range []idempotency.Key{bad, bad.With("b"), bad.WithInt(1), bad.At("id")} {
				if err := key.Err(); err == nil || !strings.Contains(err.Error(), mentions) || key.String() != "" {
					t.Errorf("got key %q and error %v, want none and a mention of %q", key, err, mentions)
				}
			}
		}
	}
}
