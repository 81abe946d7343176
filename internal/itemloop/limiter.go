package itemloop

import "time"

// A Rate is an automation.Rate. The zero Rate is no limit.
type Rate struct {
	Calls int
	Per   time.Duration
}

// catchUp is how much of a timer's lateness the next starts may make up for.
const catchUp = 10 * time.Millisecond

// A limiter spaces starts evenly, and never lets more than Calls into any span of Per.
type limiter struct {
	Rate
	// margin lengthens the span, since on a real machine a call reaches its first
	// line a little after its start, and not always equally soon.
	margin time.Duration
	next   time.Time
	// starts are those of the last Per, as times since epoch, oldest first.
	starts []time.Duration
	epoch  time.Time
}

// openAt returns the earliest time of the next start.
func (l *limiter) openAt() time.Time {
	if l.Calls > 0 && len(l.starts) >= l.Calls {
		return later(l.next, l.epoch.Add(l.starts[0]+l.Per+l.margin))
	}
	return l.next
}

// start notes a start. awaited says that it was only waiting for the limiter.
func (l *limiter) start(now time.Time, awaited bool) {
	if l.Calls == 0 {
		return
	}
	if l.epoch.IsZero() {
		l.epoch = now
	}
	from := now
	if awaited {
		from = later(l.next, now.Add(-catchUp))
	}
	calls := time.Duration(l.Calls)
	l.next = from.Add((l.Per + calls - 1) / calls)
	at := now.Sub(l.epoch)
	for len(l.starts) > 0 && l.starts[0]+l.Per+l.margin <= at {
		l.starts = l.starts[1:]
	}
	l.starts = append(l.starts, at)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
