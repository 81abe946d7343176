package automation

import (
	"time"

	"github.com/duly-go/duly/internal/itemloop"
	"github.com/duly-go/duly/internal/processor"
)

// Pacing sets an automation's tempo. A zero field takes its default.
type Pacing struct {
	// BatchSize bounds how many items of a lane are handled before the list is read
	// again. With 1, each item sees what the one before raised. The default is 50.
	BatchSize int
	// IdlePollInterval is how often an idle automation looks at its list, and how
	// long an item that was handled but stayed is left alone. Events and due times
	// wake it anyway. The default is 10 seconds.
	IdlePollInterval time.Duration
	// DelayBeforeNextBatch is the wait after the given number of failures in a
	// row, from 1. The default is Backoff(10*time.Second, 5*time.Minute).
	DelayBeforeNextBatch func(failures int, lastFailure error) time.Duration
}

// Backoff returns a delay that starts at first and doubles up to limit. A limit
// of 0 or less takes the default: 5 minutes, or first if that is longer.
func Backoff(first, limit time.Duration) func(failures int, lastFailure error) time.Duration {
	if limit <= 0 {
		limit = max(first, 5*time.Minute)
	}
	return func(failures int, _ error) time.Duration { return processor.Doubling(first, limit, failures) }
}

// A Rate limits how often calls begin, retries included. They are spaced evenly,
// so there is no burst, and the limit holds for the whole deployment. The zero
// Rate is no limit.
type Rate struct {
	// Calls is how many may begin in any span of Per, from 1 to 1,000,000.
	Calls int
	// Per is from a millisecond to 24 hours.
	Per time.Duration
}

// RetryAfter returns the error for a call that found the other system down, or
// was told that all callers must wait. No new call begins for that long, an hour
// at most. A wait of 0 means the backoff, after which one call probes.
//
// The item keeps its place. It has not failed: OnFailure is not asked, and a
// managed list counts no attempt. The status shows err, which may be nil.
func RetryAfter(wait time.Duration, err error) error { return itemloop.NewRetryAfter(wait, err) }
