package itemloop

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/duly-go/duly/internal/processor"
)

// inlinePatience is how long a call may keep the others from going on. It may be
// waiting for one of them, such as for a lock.
const inlinePatience = 2 * time.Second

// inline runs concurrent batches for the test harness. Each stops before every
// write, and one at a time goes on, in an order that the runtime's seed fixes.
type inline[K ID, V any] struct {
	// started numbers the batches of the loop.
	started int
	random  *rand.Rand
	// arrived takes the batches that have stopped, and stopped holds them.
	arrived chan *batch[K, V]
	stopped []*batch[K, V]
	// picked are the claims of the running step, and last the items of the last that had any.
	picked []*claim[K, V]
	last   []Item[K, V]
}

// stepInline starts a batch's worth of items, and waits for them.
func (l *Loop[K, V]) stepInline(ctx context.Context, input processor.StepInput) processor.Outcome {
	// The harness waits a backoff out, unless the test asks for a batch now.
	l.core.outage.until = time.Time{}
	most := max(l.config.Workers, l.config.BatchSize)
	if l.core.sequential {
		most = 1
	}
	return l.finishInline(ctx, input, l.advance(ctx, input, most), most)
}

// redeliver hands the items of the last step to the handler again.
func (l *Loop[K, V]) redeliver(ctx context.Context, input processor.StepInput) processor.Outcome {
	items := l.inline.last
	if len(items) == 0 {
		return input.Fail(errors.New("no batch has run, so there is nothing to redeliver"))
	}
	l.failures = input.Failures
	l.start(ctx, input, &claim[K, V]{items: items, results: make([]result, len(items))})
	return l.finishInline(ctx, input, processor.Outcome{}, 0)
}

func (l *Loop[K, V]) finishInline(ctx context.Context, input processor.StepInput, total processor.Outcome, most int) processor.Outcome {
	in := &l.inline
	input.Fresh = false
	for l.batches.awaited() || l.batches.hasEnded() {
		for l.batches.awaited() && !l.batches.hasEnded() {
			in.goOn(&l.batches)
		}
		if total.Stop {
			l.collect()
			l.settleOnly(ctx, l.wrote, l.runtime.Now())
			continue
		}
		input.Failures = l.failures
		next := l.advance(ctx, input, max(most-len(in.picked), 0))
		next.Read, next.Handled, next.Failed = next.Read+total.Read, next.Handled+total.Handled, next.Failed+total.Failed
		if next.Failure == nil {
			next.Failure = total.Failure
		}
		total = next
	}
	rest := l.takeReport() // of the calls that were running at a stop
	total.Read, total.Handled, total.Failed = total.Read+rest.Read, total.Handled+rest.Handled, total.Failed+rest.Failed
	in.remember()
	return total
}

func (in *inline[K, V]) remember() {
	var tried []Item[K, V]
	for _, picked := range in.picked {
		for i, r := range picked.results {
			if r.ended != notTried {
				tried = append(tried, picked.items[i])
			}
		}
	}
	in.picked = nil
	if len(tried) > 0 {
		in.last = tried
	}
}

// run starts a batch, and returns when it has stopped or ended.
func (in *inline[K, V]) run(b *batch[K, V]) {
	if in.random == nil {
		in.random, in.arrived = rand.New(rand.NewPCG(b.loop.runtime.Seed, 0)), make(chan *batch[K, V])
	}
	in.picked = append(in.picked, b.claim)
	if !b.loop.core.sequential {
		b.resume = make(chan struct{})
	}
	b.run(func() error { return b.handleFrom(0) })
	in.await(&b.loop.batches)
}

// goOn lets one of the stopped batches go on until it stops again or ends.
func (in *inline[K, V]) goOn(batches *batchSet[K, V]) {
	if len(in.stopped) > 0 {
		i := in.random.IntN(len(in.stopped))
		b := in.stopped[i]
		in.stopped = slices.Delete(in.stopped, i, i+1)
		b.resume <- struct{}{}
	}
	in.await(batches)
}

func (in *inline[K, V]) await(batches *batchSet[K, V]) {
	patience := time.NewTimer(inlinePatience)
	defer patience.Stop()
	for batches.count() > len(in.stopped) {
		select {
		case b := <-in.arrived:
			in.stopped = append(in.stopped, b)
		case <-batches.changed:
		case <-patience.C:
			return
		}
	}
}

// yield stops the batch until it is its turn, if it runs for the harness.
func (b *batch[K, V]) yield() {
	if b.resume != nil {
		b.loop.inline.arrived <- b
		<-b.resume
	}
}
