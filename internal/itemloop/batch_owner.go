package itemloop

import (
	"context"
	"errors"
	"sync"
	"time"
)

// These methods make a batch the owner of its calls.

func (b *batch[K, V]) interrupted() bool { return b.input.Interrupted() }

func (b *batch[K, V]) begin(ctx context.Context) error {
	if !b.input.Inline {
		return b.loop.gate.pass(ctx)
	}
	// No time passes within an inline step, so the core's spacing holds.
	if b.loop.gate.quietUntil().After(b.loop.runtime.Now()) {
		return ErrSilenced
	}
	return nil
}

func (b *batch[K, V]) silence(err error) {
	if told, ok := errors.AsType[*RetryAfter](err); ok && told.Wait > 0 {
		b.loop.gate.silence(b.loop.paceTime(b.input).Add(told.Wait))
	}
}

// watch marks the batch as overdue from a while after ctx ends, until stop is called.
func (b *batch[K, V]) watch(ctx context.Context) (stop func()) {
	var (
		mu      sync.Mutex
		stopped bool
		timer   *time.Timer
	)
	unlessStopped := func(do func()) {
		mu.Lock()
		defer mu.Unlock()
		if !stopped {
			do()
		}
	}
	forget := context.AfterFunc(ctx, func() {
		unlessStopped(func() {
			timer = time.AfterFunc(overdueAfter, func() {
				unlessStopped(func() { b.loop.batches.setOverdue(b, ctx.Err()) })
				b.loop.worker.Wake()
			})
		})
	})
	return func() {
		forget()
		unlessStopped(func() {
			// What is left of a batch whose own context has ended stays overdue.
			stopped = true
			if timer != nil && !timer.Stop() && b.out.ctx.Err() == nil {
				b.loop.batches.setOverdue(b, nil)
			}
		})
	}
}
