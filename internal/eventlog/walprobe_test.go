//go:build unix

package eventlog

import (
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestIdleStoreIsSeldomQueriedAndStillWakesAtTheNextPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openFresh(t)
		other := openAt(t, l.Path(), Options{NoSync: true})
		cost := meter(t, l)
		woke := make(chan error)
		go func() {
			_, err := l.Wait(t.Context(), 0)
			woke <- err
		}()
		time.Sleep(time.Minute + pollInterval*5/2)
		cost.take()
		time.Sleep(time.Minute)
		if queries := cost.statements.Load(); queries != 6 {
			t.Errorf("an idle minute cost %d queries, want 6", queries)
		}

		store(t, other, recordOf("A"))
		stored := time.Now()
		succeed(t, <-woke)
		if late := time.Since(stored); late != pollInterval/2 {
			t.Errorf("Wait woke after %v, want %v", late, pollInterval/2)
		}
	})
}

func TestProbeAsksForQueriesForASecondAfterAnyChange(t *testing.T) {
	path, then := newPath(t), time.Unix(1e9, 0)
	succeed(t, os.WriteFile(path, nil, 0o600))
	probe := openWALProbe(path)
	defer probe.close()
	for _, c := range []struct {
		change   string
		size     int64
		modified time.Time
		want     int
	}{
		{"opening", 1, then, 51},
		{"no change", 1, then, 1},
		{"a write that keeps the time", 2, then, 51},
		{"a write that keeps the size", 2, then.Add(time.Minute), 51},
	} {
		succeed(t, os.Truncate(path, c.size))
		succeed(t, os.Chtimes(path, c.modified, c.modified))
		queries := 0
		for range 100 {
			if probe.worthQuerying() {
				queries++
			}
		}
		if queries != c.want {
			t.Errorf("100 polls after %s asked for %d queries, want %d", c.change, queries, c.want)
		}
	}
}

func TestProbeWithoutItsFileAlwaysAsksForAQuery(t *testing.T) {
	probe := openWALProbe(newPath(t))
	defer probe.close()
	for i := range 100 {
		if !probe.worthQuerying() {
			t.Fatalf("poll %d asked for no query", i)
		}
	}
}
