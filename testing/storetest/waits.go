package storetest

import (
	"context"
	"time"

	"github.com/duly-go/duly/dcb"
)

// moment is how long a call that must block is given to return wrongly. A slow
// machine can only make such a check miss a fault, never report one.
const moment = 30 * time.Millisecond

func waitCases() []testCase {
	return []testCase{
		{"WaitReturnsNewestPosition", waitReturnsNewestPosition},
		{"WaitBlocksUntilContextEnds", waitBlocksUntilContextEnds},
		{"AppendWakesEveryWaiter", appendWakesEveryWaiter},
	}
}

// background runs call beside the case, and returns a function that awaits it.
func background[T any](p *probe, call func() (T, error)) (await func() (T, error)) {
	var (
		value T
		err   error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = call()
	}()
	return func() (T, error) {
		p.Helper()
		p.wantClosed("a call did not return", done)
		return value, err
	}
}

func (p *probe) wantClosed(complaint string, signal <-chan struct{}) {
	p.Helper()
	select {
	case <-signal:
	case <-p.ctx.Done():
		p.Fatalf("%s: %v", complaint, p.ctx.Err())
	}
}

// wantBlocked checks that call ends only with its context.
func wantBlocked[T any](p *probe, what string, call func(context.Context) (T, error)) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, moment)
	defer cancel()
	_, err := background(p, func() (T, error) { return call(ctx) })()
	p.wantError(what, err, context.DeadlineExceeded)
}

func waitReturnsNewestPosition(p *probe) {
	p.add(event("E"), event("E"))
	head := p.head()
	for _, after := range []dcb.Position{-1, 0, p.start, head - 1} {
		if got, err := p.store.Wait(p.ctx, after); got != head || err != nil {
			p.Fatalf("Wait(%d) = %d, %v, want %d", after, got, err, head)
		}
	}
}

func waitBlocksUntilContextEnds(p *probe) {
	waitAfter := func(after dcb.Position) func(context.Context) (dcb.Position, error) {
		return func(ctx context.Context) (dcb.Position, error) { return p.store.Wait(ctx, after) }
	}
	wantBlocked(p, "Wait at the head", waitAfter(p.start))
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	await := background(p, func() (dcb.Position, error) { return p.store.Wait(ctx, 1<<60) })
	p.add(event("E"))
	wantBlocked(p, "Wait at the new head", waitAfter(p.head()))
	cancel()
	_, err := await()
	p.wantError("Wait far past the head", err, context.Canceled)
}

func appendWakesEveryWaiter(p *probe) {
	head := p.start
	for range 10 {
		after := head
		var waiters []func() (dcb.Page, error)
		for range 4 {
			waiters = append(waiters, background(p, func() (dcb.Page, error) {
				newest, err := p.store.Wait(p.ctx, after)
				if err != nil {
					return dcb.Page{}, err
				}
				// Without Head: what Wait reports must already be readable.
				return p.store.Read(p.ctx, dcb.ReadRequest{Query: dcb.All(), After: newest - 1})
			}))
		}
		p.chain(dcb.AppendRequest{}) // a write that stores no event wakes nobody
		result := p.chain(dcb.AppendRequest{Events: events(event("E"))})[0]
		for _, await := range waiters {
			page, err := await()
			p.must("Wait, then Read", err)
			p.must("Wait, then Read", sameRecords(page.Records, result.Events))
		}
		head = result.Position
	}
}
