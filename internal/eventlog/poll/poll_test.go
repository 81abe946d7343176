package poll

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitersShareOneTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := New(20*time.Millisecond), time.Now()
		returned := make(chan []int64)
		for range 10 {
			go func() {
				var checkedAt []int64
				passed := p.Await(t.Context(), nil, func() bool {
					checkedAt = append(checkedAt, time.Since(began).Milliseconds())
					return len(checkedAt) == 3
				})
				if !passed {
					t.Error("Await returned false after its check passed")
				}
				returned <- checkedAt
			}()
			time.Sleep(time.Millisecond)
		}
		for range 10 {
			if got, want := <-returned, []int64{20, 40, 60}; !slices.Equal(got, want) {
				t.Errorf("a waiter was checked at %v ms, want %v", got, want)
			}
		}
	})
}

// The bubble also fails the test if the poller's goroutine is left behind.
func TestChecksEndWithTheirWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, checks := New(20*time.Millisecond), 0
		never := func() bool { checks++; return false }
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if p.Await(ctx, nil, never) {
			t.Error("Await returned true when its context ended")
		}
		closing := make(chan struct{})
		time.AfterFunc(50*time.Millisecond, func() { close(closing) })
		if p.Await(t.Context(), closing, never) {
			t.Error("Await returned true at closing")
		}
		time.Sleep(time.Minute)
		if checks != 4 {
			t.Errorf("two waits of 50 ms made %d checks, want 4", checks)
		}
	})
}

func TestPollerIsSharedOnlyOnTheRealClock(t *testing.T) {
	shared := New(time.Second)
	if shared.OnThisClock() != shared {
		t.Error("the real clock got a poller of its own")
	}
	synctest.Test(t, func(t *testing.T) {
		for range 2 {
			if own := shared.OnThisClock(); own == shared || own.interval != time.Second {
				t.Errorf("a bubble in %d got the shared poller, or another interval", time.Now().Year())
			}
			time.Sleep(100 * 365 * 24 * time.Hour)
		}
	})
}
