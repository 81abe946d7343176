package itemloop

import (
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// takeReport returns what has been counted since the last outcome.
func (l *Loop[K, V]) takeReport() processor.Outcome {
	outcome := l.report
	l.report = processor.Outcome{}
	outcome.Failures = l.failures
	if outcome.Stop {
		outcome.Failures++
	}
	if l.batches.overdueCalls() > 0 {
		outcome.Failures = max(outcome.Failures, 1)
	}
	return outcome
}

// fail ends a step that met a fault.
func (l *Loop[K, V]) fail(fault processor.Outcome) processor.Outcome {
	outcome := l.takeReport()
	outcome.Err, outcome.Failures, outcome.StalledOn = fault.Err, fault.Failures, fault.StalledOn
	outcome.Delay, outcome.Hold = fault.Delay, fault.Hold
	return outcome
}

// outcome ends a step, and says when the next is wanted.
func (l *Loop[K, V]) outcome(p pause) processor.Outcome {
	c := &l.core
	// Failures count for as long as what failed waits for its next call, or is in it.
	waits := p.hold || p.delay == 0 || c.busy > 0 || c.failing > 0
	if !waits && l.report.Err == nil {
		l.failures = 0
	}
	shown := &waitStatus{stuck: c.retrying}
	if p.reason != "" {
		shown.waiting = &ops.Wait{Reason: p.reason}
		if p.until > 0 {
			shown.waiting.Until = c.now.Add(p.until)
		}
	}
	l.waitStatus.Store(shown)

	outcome := l.takeReport()
	outcome.Delay, outcome.Hold = p.delay, p.hold
	switch {
	case !p.hold:
		outcome.Delay = min(p.delay, l.config.Poll, processor.Forever)
		if l.config.Pure {
			outcome.NothingBefore = p.delay
		}
	case p.delay == never:
		outcome.Delay = processor.Forever
	}
	if outcome.Err != nil && c.busy > 0 && p.reason == "" {
		outcome.Delay = 0 // listeners are told of the delay, and the next call has begun already
	}
	return outcome
}

func (l *Loop[K, V]) inspect(status *ops.Status) {
	l.config.List.inspect(status, l.runtime.Now(), l.config.Order.TimedFirst)
	shown := l.waitStatus.Load()
	status.ItemsStuck = shown.stuck
	if shown.waiting != nil {
		status.Waiting = new(*shown.waiting)
	}
	l.batches.inspect(status)
}
