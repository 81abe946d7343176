package managed_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func (i *instance) cancel(id string) error {
	defer synctest.Wait()
	return i.Instruct(i.t.Context(), ops.Instruction{Action: ops.Cancel, Processor: name, Item: id, By: "ops", Reason: "a mistake"})
}

func TestACancelledItemIsNeverCalledAndFreesItsLane(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		calls := &apptest.List[item]{}
		x := translating(calls, refuseBad)
		x.Lane = byLetter
		i := start(t, store, x)
		i.Raise(ask("a-bad", "a2", "a3")...)
		apptest.Must(t, i.cancel("a2"))
		// A tool that has only the store leaves the work to the holder.
		apptest.Put(t, store, ops.Instruction{Action: ops.Cancel, Processor: name, Item: "a-bad", By: "night shift", Reason: "refunded"})
		apptest.Pass(time.Hour)
		apptest.Same(t, "calls", timesOf(calls), "a-bad@0", "a3@0")
		i.shows(
			"a3 completed, attempt 1 of 3",
			"a-bad cancelled, attempt 1 of 3: cancelled by night shift: refunded",
			"a2 cancelled: cancelled by ops: a mistake",
		)
		apptest.Equal(t, "cancelled rows", len(allRows(t, i.list, managed.Cancelled, 1)), 2)
		apptest.Equal(t, "abandoned rows", len(allRows(t, i.list, managed.Abandoned, 1))+i.Status(name).ItemsAbandoned, 0)
		apptest.Same(t, "OnExhausted's events", apptest.Payloads[gaveUp](t, store))
		for _, id := range []string{"a2", "a3", "unknown"} {
			apptest.Equal(t, "cancelling "+id+" is rejected", errors.Is(i.cancel(id), dcb.ErrRejected), true)
		}

		i.order(ops.RetryAll)
		apptest.Equal(t, "calls after retrying all", len(calls.All()), 2)
		i.retry("a2")
		apptest.Equal(t, "the row after its own retry", i.row("a2").Status, managed.Completed)
	})
}

func TestACancelOnAStoppedListIsStoredAsAReleasedOutcome(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		i := start(t, store, translating(&apptest.List[item]{}, answer))
		i.Tell(ops.Instruction{Action: ops.Stop, Processor: name, Reason: "a test"})
		i.Raise(asked{Job: "a"})
		apptest.Must(t, i.cancel("a"))
		closing := readAll(t, store, dcb.Query{{Types: []string{"duly.ItemAbandoned"}}})[0]
		var stored struct {
			Item      string
			Cancelled bool
			Origin    struct{ Event dcb.EventID }
		}
		apptest.Must(t, json.Unmarshal(closing.Data, &stored))
		apptest.Equal(t, "version", closing.Version, 1)
		apptest.Equal(t, "it closes the item", stored.Item == "a" && stored.Cancelled && stored.Origin.Event == i.row("a").Event, true)
	})
}

func TestARunningCallsAnswerWinsOverACancel(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		calls := &apptest.List[item]{}
		x := translating(calls, func(ctx context.Context, item item) (string, error) {
			time.Sleep(time.Second)
			return refuseBad(ctx, item)
		})
		x.Workers, x.MaxAttempts = 2, 1
		i := start(t, store, x)
		i.Raise(ask("good", "bad")...)
		apptest.Must(t, errors.Join(i.cancel("good"), i.cancel("bad")))
		apptest.Pass(time.Hour)
		apptest.Same(t, "answers", apptest.Payloads[sent](t, store), sent{"good", "ref-good"})
		apptest.Equal(
			t,
			"the failed row",
			i.row("bad").String(),
			"cancelled, attempt 1 of 1: cancelled by ops: a mistake; its last call ended with: "+
				"down for bad",
		)
		apptest.Same(t, "OnExhausted's events", apptest.Payloads[gaveUp](t, store))
	})
}

func TestTheHolderOfAStoppedListCarriesOutACancel(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		i := start(t, store, translating(&apptest.List[item]{}, answer))
		i.Tell(ops.Instruction{Action: ops.Stop, Processor: name, Reason: "a test"})
		i.Raise(asked{Job: "a"})
		apptest.Put(t, store, ops.Instruction{Action: ops.Cancel, Processor: name, Item: "a", By: "ops", Reason: "refunded"})
		synctest.Wait()
		i.shows("a cancelled: cancelled by ops: refunded")
	})
}

func TestAStaleUnsavedReplyDoesNotDefeatACancel(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		calls := &apptest.List[item]{}
		var once atomic.Bool
		i := start(t, &apptest.Faulty{Backend: store, OnAppend: func(
			ctx context.Context, requests []dcb.AppendRequest, next apptest.AppendFunc,
		) ([]dcb.Result, error) {
			results, err := next(ctx, requests...)
			if carries(requests, "duly.ItemFailed") && !once.Swap(true) {
				return nil, dcb.ErrOutcomeUnknown
			}
			return results, err
		}}, translating(calls, func(ctx context.Context, item item) (string, error) {
			if len(calls.All()) == 1 {
				return "", errDown
			}
			return answer(ctx, item)
		}))
		i.Raise(ask("a")...)
		apptest.Pass(2 * time.Second)
		apptest.Put(t, store, ops.Instruction{Action: ops.Cancel, Processor: name, Item: "a", By: "cli", Reason: "refunded"})
		apptest.Pass(time.Hour)
		apptest.Same(t, "paid", apptest.Payloads[sent](t, store))
	})
}

func TestACancelDuringAProcessThatWaitsTakesHold(t *testing.T) {
	for what, err := range map[string]error{"nil": nil, "RetryAfter": automation.RetryAfter(time.Hour, nil)} {
		t.Run(what, func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				calls := &apptest.List[item]{}
				a := processing(calls, func(item) (dcb.Command, error) { time.Sleep(time.Second); return nil, err })
				a.Workers, a.Lane = 2, byLetter
				i := start(t, store, a)
				i.Raise(ask("a1", "a2")...)
				apptest.Must(t, i.cancel("a1"))
				apptest.Pass(30 * time.Minute)
				apptest.Equal(t, "the row", i.row("a1").Status, managed.Cancelled)
			})
		})
	}
}

func TestACancelDuringProcessEndsTheLaterAttempts(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		calls := &apptest.List[item]{}
		i := start(t, store, processing(calls, func(item item) (dcb.Command, error) { time.Sleep(time.Second); return send(item) }))
		i.Raise(ask("a")...)
		apptest.Must(t, i.cancel("a"))
		apptest.Pass(time.Hour)
		apptest.Equal(t, "commands", len(apptest.Payloads[sent](t, store)), 1)
	})
}

func TestACancelBeforeTranslateBeginsKeepsItFromBeginning(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		calls, diskBack := &apptest.List[item]{}, time.Now().Add(10*time.Second)
		x := translating(calls, answer)
		x.Workers, x.Rate = 10, automation.Rate{Calls: 1, Per: time.Second}
		i := start(t, holdingAttempts(store, diskBack), x)
		i.Raise(askMany("j", 10)...)
		apptest.Pass(10*time.Second + time.Millisecond)
		before := len(calls.All())
		for _, row := range allRows(t, i.list, managed.Processing, 0) {
			apptest.Must(t, i.cancel(row.ID))
		}
		apptest.Pass(time.Minute)
		apptest.Equal(t, "calls begun after all were cancelled", len(calls.All())-before, 0)
	})
}
