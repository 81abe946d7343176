package managed_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel"
)

func byLetter(item item) string { return item.ID[:1] }

func ask(jobs ...string) (events []dcb.Payload) {
	for _, job := range jobs {
		events = append(events, asked{Job: job})
	}
	return events
}

func askMany(prefix string, count int) (events []dcb.Payload) {
	for i := range count {
		events = append(events, asked{Job: fmt.Sprint(prefix, i)})
	}
	return events
}

// timesOf returns each call as "job@second", sorted.
func timesOf(calls *apptest.List[item]) []string {
	all := calls.All()
	var times []string
	for _, call := range all {
		times = append(times, fmt.Sprint(call.ID, "@", call.Now.Sub(all[0].Now).Seconds()))
	}
	return slices.Sorted(slices.Values(times))
}

func refuseBad(ctx context.Context, item item) (string, error) {
	if strings.Contains(item.ID, "bad") {
		return "", fmt.Errorf("%w for %s", errDown, item.ID)
	}
	return answer(ctx, item)
}

// holdingAttempts delays the commit before each call until the given time.
func holdingAttempts(store *apptest.Store, until time.Time) *apptest.Faulty {
	return &apptest.Faulty{Backend: store, OnAppend: func(
		ctx context.Context, requests []dcb.AppendRequest, next apptest.AppendFunc,
	) ([]dcb.Result, error) {
		if carries(requests, "duly.ItemAttempted") {
			time.Sleep(time.Until(until))
		}
		return next(ctx, requests...)
	}}
}

func TestAnItemHoldsItsLaneUntilItIsClosedAlsoAfterARestart(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		calls := &apptest.List[item]{}
		x := translating(calls, refuseBad)
		x.Workers, x.Lane = 4, byLetter
		i := start(t, store, x)
		i.Raise(ask("a-bad", "a2", "b1", "b2")...)
		apptest.Pass(15 * time.Second)
		i.restart()
		apptest.Pass(time.Hour)
		apptest.Same(t, "calls", timesOf(calls), "a-bad@0", "a-bad@10", "a-bad@30", "a2@30", "b1@0", "b2@0")
	})
}

func TestAnItemThatWaitsToBeResolvedHoldsItsLane(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		calls := &apptest.List[item]{}
		a := processing(calls, send)
		a.Workers, a.Lane = 4, byLetter
		i := start(t, store, a)
		i.Raise(ask("a1", "a2", "b1")...)
		apptest.Pass(5 * time.Second)
		i.Raise(done{"a1"})
		apptest.Same(t, "calls", timesOf(calls), "a1@0", "a2@5", "b1@0")
	})
}

func TestARateHoldsAtTheCallAndNotAtTheCommitBeforeIt(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		calls, diskBack := &apptest.List[item]{}, time.Now().Add(time.Second)
		x := translating(calls, answer)
		x.Workers, x.Rate = 10, automation.Rate{Calls: 4, Per: time.Second}
		i := start(t, holdingAttempts(store, diskBack), x)
		i.Raise(askMany("j", 6)...)
		apptest.Pass(time.Minute)
		all := calls.All()
		apptest.Equal(t, "calls", len(all), 6)
		for i := range all[1:] {
			if gap := all[i+1].Now.Sub(all[i].Now); gap < 240*time.Millisecond {
				t.Errorf("call %d began %s after the one before", i+1, gap)
			}
		}
	})
}

func TestWaitsCostNoAttemptAndOutliveARestart(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		calls := &apptest.List[item]{}
		x := translating(calls, func(ctx context.Context, item item) (string, error) {
			switch len(calls.All()) {
			case 1, 2, 3, 4:
				return "", automation.RetryAfter(time.Second, errDown)
			case 5:
				return "", managed.NotBefore(item.Now.Add(time.Minute))
			case 7:
				return "", managed.NotBefore(time.Time{})
			}
			return answer(ctx, item)
		})
		i := start(t, store, x)
		i.Raise(ask("a", "b")...)
		apptest.Pass(10 * time.Second)
		i.shows("a pending", "b completed, attempt 1 of 3")
		i.restart()
		apptest.Pass(time.Hour)
		apptest.Same(t, "calls", timesOf(calls), "a@0", "a@1", "a@2", "a@3", "a@4", "a@64", "a@65", "b@4")
		i.shows("a completed, attempt 1 of 3", "b completed, attempt 1 of 3")
		apptest.Equal(t, "the key stays", calls.All()[7].Key.String(), calls.All()[0].Key.String())
	})
}

func TestProcessCanWaitOrGiveUpToo(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		calls := &apptest.List[item]{}
		i := start(t, store, processing(calls, func(item item) (dcb.Command, error) {
			return nil, []error{
				automation.RetryAfter(time.Second, nil), managed.NotBefore(item.Now.Add(time.Minute)),
				fmt.Errorf("pay: %w", managed.Permanent(errDown)),
			}[len(calls.All())-1]
		}))
		i.Raise(asked{Job: "a"})
		apptest.Pass(time.Hour)
		apptest.Same(t, "calls", timesOf(calls), "a@0", "a@1", "a@61")
		i.shows("a abandoned, attempt 1 of 3: pay: down")
		apptest.Same(t, "the domain is told", apptest.Payloads[gaveUp](t, store), gaveUp{"a", "pay: down"})
	})
}

func TestAbandonedItemsAreCountedAndRetriedInBulk(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var fixed atomic.Bool
		calls := &apptest.List[item]{}
		x := translating(calls, func(ctx context.Context, item item) (string, error) {
			if fixed.Load() {
				return answer(ctx, item)
			}
			return "", managed.Permanent(errors.New("refused " + item.ID))
		})
		i := start(t, store, x)
		i.Raise(slices.Concat(askMany("x", 400), ask("y2", "y1"))...)
		i.retry("y2")
		apptest.Equal(t, "abandoned", i.Status(name).ItemsAbandoned, 402)
		fixed.Store(true)
		i.Tell(ops.Instruction{Action: ops.RetryAll, Processor: name, Matching: "refused y"})
		apptest.Same(t, "retried in the order they were collected", idsOf(calls)[403:], "y2", "y1")
		i.restart()
		apptest.Equal(t, "abandoned, by a replay", i.Status(name).ItemsAbandoned, 400)
		i.order(ops.RetryAll)
		apptest.Equal(t, "answers", len(apptest.Payloads[sent](t, store)), 402)
		apptest.Equal(t, "abandoned", i.Status(name).ItemsAbandoned, 0)
	})
}

func TestAToolWithOnlyTheStoreSeesAbandonedItemsBehindCompletedOnes(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		x := translating(&apptest.List[item]{}, func(ctx context.Context, item item) (string, error) {
			if item.ID == "far" {
				return "", managed.NotBefore(time.Unix(1<<40, 0))
			}
			return answer(ctx, item)
		})
		x.MaxAttempts = 1
		start(t, store, x).Raise(slices.Concat(ask("far"), askMany("j", 150))...)
		apptest.Pass(time.Second)
		page, err := apptest.Build(t, store, duly.Config{}).Items(t.Context(), ops.ItemsRequest{Processor: name, Status: "abandoned"})
		apptest.Must(t, err)
		apptest.Equal(t, "abandoned items", len(page.Items), 1)
		apptest.Equal(t, "its error names the year", strings.Contains(page.Items[0].LastError, "year 36812"), true)
	})
}

func TestFailingItemsStarveNoNewOne(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		calls := &apptest.List[item]{}
		x := translating(calls, func(ctx context.Context, item item) (string, error) {
			time.Sleep(time.Second)
			return refuseBad(ctx, item)
		})
		x.MaxAttempts, x.Backoff = 1000, automation.Backoff(time.Millisecond, time.Millisecond)
		i := start(t, store, x)
		i.Raise(askMany("bad", 60)...)
		apptest.Pass(200 * time.Second)
		i.Raise(asked{Job: "good"})
		apptest.Pass(110 * time.Second)
		apptest.Equal(t, "the new row", i.row("good").Status, managed.Completed)
	})
}

func TestAFailingOnExhaustedHoldsOnlyItsItem(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		x := translating(&apptest.List[item]{}, refuseBad)
		x.MaxAttempts, x.OnExhausted = 1, func(item, string) dcb.Command { return failing(errors.New("no ledger")) }
		i := start(t, store, x)
		for n := range 5 {
			i.Raise(asked{Job: fmt.Sprint("bad", n)})
			i.Raise(asked{Job: fmt.Sprint("other bad", n)})
			i.Raise(asked{Job: fmt.Sprint("good", n)})
			apptest.Equal(t, "answers", len(apptest.Payloads[sent](t, store)), n+1)
		}
	})
}

func TestATranslateThatHangsIsShownAndBlocksNoHandOver(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		release := make(chan struct{})
		first := start(t, store, translating(&apptest.List[item]{}, func(context.Context, item) (string, error) {
			<-release
			return "late", nil
		}))
		start(t, store, translating(&apptest.List[item]{}, answer))
		first.Raise(ask("a", "b")...)
		apptest.Pass(timeout + time.Second)
		apptest.Equal(t, "state", first.Status(name).State, ops.StateFailing)
		first.order(ops.HandOver)
		apptest.Pass(time.Second)
		close(release)
		apptest.Pass(time.Minute)
		apptest.Same(t, "answers", apptest.Payloads[sent](t, store), sent{"a", "ref-a"}, sent{"b", "ref-b"})
	})
}

func TestGoexitCostsAnAttemptLikeAPanic(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		i := start(t, store, translating(&apptest.List[item]{}, func(context.Context, item) (string, error) {
			runtime.Goexit()
			return "", nil
		}))
		i.Raise(asked{Job: "a"})
		i.shows("a failed, attempt 1 of 3: panic: runtime.Goexit was called, as t.Fatal does")
	})
}

func TestASnapshotSparesTheReplayAndChangesNoRow(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var mapped atomic.Int32
		x := translating(&apptest.List[item]{}, func(ctx context.Context, item item) (string, error) {
			if item.ID == "lost" {
				return "", managed.Permanent(errDown)
			}
			return refuseBad(ctx, item)
		})
		x.Lane = byLetter
		x.Collect = dcb.NewFold(dcb.On(func(c *managed.Collector[string], e dcb.Event[asked]) {
			if strings.HasPrefix(e.Data.Job, "b") { // listing a closed row maps its event again
				mapped.Add(1)
			}
			c.Add(e.Data.Job, "note on "+e.Data.Job)
		}))
		dir := t.TempDir()
		start := func() *instance {
			list := managed.New(name, x)
			list.Snapshots = readmodel.Snapshots{Dir: dir}
			return &instance{App: apptest.Start(t, store, duly.Config{}, list), t: t, store: store, definition: x, list: list}
		}
		i := start()
		i.Raise(ask("done", "lost", "bad", "behind")...)
		want := allRows(t, i.list, "", 0)
		apptest.Must(t, i.Stop(t.Context()))
		if files, _ := os.ReadDir(dir); len(files) != 1 {
			t.Fatalf("%d snapshots were written", len(files))
		}
		mapped.Store(0)
		i = start()
		apptest.Equal(t, "events mapped at the start", mapped.Load(), 0)
		sameRows(t, "after a snapshot", allRows(t, i.list, "", 0), want)
		apptest.Equal(t, "abandoned", i.Status(name).ItemsAbandoned, 1)
		apptest.Pass(time.Hour)
		apptest.Equal(t, "the row that waited", i.row("behind").Status, managed.Completed)
	})
}
