package automation_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

// unreliable fails some of a holder's writes, and loses the answer to others.
func unreliable(store *Store, n func(int) int) *Faulty {
	return &Faulty{Backend: store, OnAppend: func(
		ctx context.Context, rs []dcb.AppendRequest, next AppendFunc,
	) ([]dcb.Result, error) {
		if rs[0].Fence == (dcb.Fence{}) {
			return next(ctx, rs...)
		}
		switch n(15) {
		case 0:
			return nil, dcb.ErrUnavailable
		case 1:
			_, _ = next(ctx, rs...)
			return nil, dcb.ErrOutcomeUnknown
		}
		return next(ctx, rs...)
	}}
}

func TestLanesKeepTheirOrderThroughRandomFaults(t *testing.T) {
	for seed := range uint64(16) {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			r := rand.New(rand.NewPCG(seed, 1))
			n := func(k int) int { mu.Lock(); defer mu.Unlock(); return r.IntN(k) }
			store := NewStore(t)
			backend := unreliable(store, n)
			busy := map[string]bool{}
			handle := func(ctx context.Context, w *automation.Writer, item Item) error {
				mu.Lock()
				if busy[item.ID[:1]] {
					t.Errorf("seed %d: overlap %s", seed, item.ID)
				}
				busy[item.ID[:1]] = true
				mu.Unlock()
				defer func() { mu.Lock(); busy[item.ID[:1]] = false; mu.Unlock() }()
				time.Sleep(time.Duration([]int{0, 0, 0, 1, 5, 100, 3000}[n(7)]) * time.Millisecond)
				switch n(20) {
				case 0:
					return errDown
				case 1:
					panic("x")
				case 2:
					return automation.RetryAfter(time.Duration(n(2))*time.Second, nil)
				case 3, 4, 5, 6, 7, 8:
					return Finish(ctx, w, item)
				}
				return finishAsync(ctx, w, item)
			}
			work := Work(handle)
			if seed%2 == 1 {
				work = automation.New("Work", ownList{JobList()}, handle)
			}
			work.Workers, work.Lane, work.HandleTimeout = 1+n(5), byLetter, time.Second
			work.Pacing = automation.Pacing{
				BatchSize:            1 + n(6),
				IdlePollInterval:     time.Hour,
				DelayBeforeNextBatch: automation.Backoff(time.Millisecond, time.Second),
			}
			if n(3) == 0 {
				work.Rate = automation.Rate{Calls: 20, Per: time.Second}
			}
			app := Start(t, backend, duly.Config{}, work)
			count := 0
			for range 20 {
				for range n(10) {
					Put(t, store, Added{Job: fmt.Sprintf("%c%04d", 'a'+n(5), count)})
					count++
				}
				Pass(time.Duration(n(1000)) * time.Millisecond)
				switch n(10) {
				case 0:
					app.Tell(ops.Instruction{Action: ops.Stop, Processor: "Work"})
					Pass(time.Duration(n(2000)) * time.Millisecond)
					app.Tell(ops.Instruction{Action: ops.Restart, Processor: "Work"})
				case 1:
					app.Tell(ops.Instruction{Action: ops.Sweep, Processor: "Work"})
				case 2:
					backend.Revoke(n(2) == 0)
				}
			}
			Pass(10 * time.Minute)
			last, done := map[byte]Done{}, Payloads[Done](t, store)
			for _, d := range done {
				if d <= last[d[0]] {
					t.Errorf("seed %d: %s after %s", seed, d, last[d[0]])
				}
				last[d[0]] = d
			}
			if s := app.Status("Work"); len(done) != count || s.State != ops.StateRunning || s.Waiting != nil || s.ItemsStuck != 0 {
				t.Errorf("seed %d: %d of %d, %s %v %d %+v", seed, len(done), count, s.State, s.Waiting, s.ItemsStuck, s.LastFailure)
			}
		})
	}
}
