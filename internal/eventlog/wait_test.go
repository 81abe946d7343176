package eventlog

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitWakesAtOnceForOwnAppendsAndSoonForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openFresh(t)
		other := openAt(t, l.Path(), Options{NoSync: true})
		for _, c := range []struct {
			writer *Log
			within time.Duration
		}{{l, 0}, {other, 25 * time.Millisecond}, {other, 25 * time.Millisecond}} {
			head, err := l.Head(t.Context())
			succeed(t, err)
			woke := make(chan time.Time)
			go func() {
				if got, err := l.Wait(t.Context(), head); got != head+1 {
					t.Errorf("Wait after %d returned %d, %v", head, got, err)
				}
				woke <- time.Now()
			}()
			time.Sleep(time.Second + time.Millisecond)
			store(t, c.writer, recordOf("A"))
			stored := time.Now()
			if late := (<-woke).Sub(stored); late > c.within {
				t.Errorf("Wait woke after %v, want at most %v", late, c.within)
			}
			time.Sleep(time.Second) // the poller stops, and must start again
		}
	})
}

func TestFileIsPolledOnlyWhileThatCanMatter(t *testing.T) {
	for _, sole := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			l := openAt(t, newPath(t), Options{NoSync: true, SoleWriter: sole})
			cost := meter(t, l)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			for range 10 {
				go func() { _, _ = l.Wait(ctx, 0) }()
				synctest.Wait()
			}
			time.Sleep(time.Hour)
			synctest.Wait()
			if polls := int(cost.statements.Load()) - 10; sole && polls != 0 || !sole && (polls < 40 || polls > 60) {
				t.Errorf("SoleWriter %v: ten waits of a second cost %d polls", sole, polls)
			}
		})
	}
}
