package managed_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func TestAnItemIsProcessingFromItsCommandUntilItIsResolved(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		app := start(t, store, processing(&calls, send))
		created := time.Now().UTC()
		app.Raise(asked{"a", "note"})
		app.shows("a processing, attempt 1 of 3")

		app.restart()
		apptest.Pass(time.Second)
		app.Raise(done{"a"})
		app.shows("a completed, attempt 1 of 3")
		cause := apptest.Stored[asked](t, store)[0]
		sameRows(t, "from what happened", []managed.Row[string]{app.row("a")}, []managed.Row[string]{{
			ID: "a", Value: "note", Status: managed.Completed, Event: cause.ID, CorrelationID: dcb.Correlation.ID(cause),
			AddedAt: created, ProcessedAt: created, CompletedAt: created.Add(time.Second), Attempts: 1, MaxAttempts: 3,
		}})
		apptest.Pass(24 * time.Hour)
		apptest.Same(t, "the calls", idsOf(&calls), "a")
	})
}

func TestACommandAndItsOutcomeShareATransactionAndTheFlow(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := start(t, store, processing(new(apptest.List[item]), finish))
		_, err := app.Execute(t.Context(), dcb.Raise(asked{Job: "a"}), dcb.WithCorrelationID("flow"))
		apptest.Must(t, err)
		apptest.Pass(0)

		var stored []string
		flow := readAll(t, store, dcb.Query{{Tags: []dcb.Tag{dcb.Correlation.Tag("flow")}}})
		for _, record := range flow[1:] {
			stored = append(stored, record.Type+" "+record.Key)
			apptest.Equal(t, "the cause", dcb.CausedBy.ID(record), flow[0].ID)
		}
		apptest.Same(
			t,
			"the flow",
			stored,
			"Done managed:Jobs:a:1/1",
			"duly.ItemAttempted managed:Jobs:a:1/2",
			"duly.ItemCompleted managed:Jobs:a:2",
		)
	})
}

func TestAnItemWithoutACommandWaitsForASweepAndNothingIsWritten(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var (
			calls apptest.List[item]
			ready atomic.Bool
		)
		app := start(t, store, processing(&calls, func(item item) (dcb.Command, error) {
			if item.ID == "waits" && !ready.Load() {
				return nil, nil
			}
			return finish(item)
		}))
		app.Raise(asked{Job: "waits"})
		app.Raise(asked{Job: "passes"})
		head := headOf(t, store)
		apptest.Pass(heartbeat - time.Second)
		apptest.Same(t, "the calls before the heartbeat", idsOf(&calls), "waits", "passes")
		apptest.Pass(2*heartbeat + time.Second)
		apptest.Equal(t, "the calls after three heartbeats", len(calls.All()), 5)
		apptest.Equal(t, "the head", headOf(t, store), head)
		app.shows("waits pending", "passes completed, attempt 1 of 3")

		ready.Store(true)
		app.order(ops.Sweep)
		app.shows("waits completed, attempt 1 of 3", "passes completed, attempt 1 of 3")
	})
}

func TestAFailedItemWithoutACommandStaysAsItIs(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		app := start(t, store, processing(&calls, func(item item) (dcb.Command, error) {
			if item.Attempt == 1 {
				return nil, errDown
			}
			return nil, nil
		}))
		app.Raise(asked{Job: "a"})
		apptest.Pass(backoff + 2*heartbeat)
		app.shows("a failed, attempt 1 of 3: down")
		apptest.Equal(t, "the calls", len(calls.All()), 4)
	})
}

func TestWhatFailsAnAttempt(t *testing.T) {
	panics := dcb.CommandFunc(func(context.Context, *dcb.Decision) error { panic("boom") })
	for cause, c := range map[string]struct {
		process func(item) (dcb.Command, error)
		want    string
	}{
		"an error":            {breakDown, "down"},
		"a panic":             {func(item) (dcb.Command, error) { panic("boom") }, "panic: boom"},
		"a rejected command":  {func(item) (dcb.Command, error) { return failing(dcb.Reject("closed")), nil }, "closed"},
		"a failing command":   {func(item) (dcb.Command, error) { return failing(errDown), nil }, "down"},
		"a panicking command": {func(item) (dcb.Command, error) { return panics, nil }, "panic: boom"},
		"an error of any size and bytes": {
			func(item) (dcb.Command, error) { return nil, fmt.Errorf("\xff\x00%s", strings.Repeat("é", 1<<20)) },
			"\ufffd\x00" + strings.Repeat("é", 998),
		},
	} {
		t.Run(cause, func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				app := start(t, store, processing(new(apptest.List[item]), c.process))
				app.Raise(asked{Job: "a"})
				app.shows("a failed, attempt 1 of 3: " + c.want)
				apptest.Equal(t, "the failures in the status", app.Status(name).ItemsFailed, 1)
			})
		})
	}
}

func TestAttemptsFollowTheBackoffThroughRestartsAndEndInAbandonment(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		app := start(t, store, processing(&calls, breakDown))
		began := time.Now()
		app.Raise(asked{Job: "a"})
		apptest.Pass(backoff / 2)
		app.restart()
		apptest.Pass(backoff)
		app.shows("a failed, attempt 2 of 3: down")
		app.order(ops.Rebuild)
		apptest.Pass(24 * time.Hour)

		var times []time.Duration
		for _, call := range calls.All() {
			times = append(times, call.Now.Sub(began))
		}
		apptest.Same(t, "the attempts", times, 0, backoff, 3*backoff)
		app.shows("a abandoned, attempt 3 of 3: down")
		apptest.Same(t, "the notices", apptest.Payloads[gaveUp](t, store), gaveUp{"a", "down"})
		apptest.Equal(t, "the backlog", app.Status(name).Backlog, 0)
	})
}

func TestASweepEndsABackoffButNoTimeout(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := start(t, store, processing(new(apptest.List[item]), func(item item) (dcb.Command, error) {
			if item.ID == "fails" {
				return nil, errDown
			}
			return send(item)
		}))
		app.Raise(asked{Job: "fails"}, asked{Job: "runs"})
		app.order(ops.Sweep)
		app.shows("fails failed, attempt 2 of 3: down", "runs processing, attempt 1 of 3")
	})
}

func TestAnUnresolvedItemTimesOutEvenIfItsCommandRaisedNothing(t *testing.T) {
	for kind, process := range map[string]func(item) (dcb.Command, error){
		"an event": send,
		"nothing":  func(item) (dcb.Command, error) { return failing(nil), nil },
	} {
		t.Run(kind, func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				var calls apptest.List[item]
				app := start(t, store, processing(&calls, process))
				app.Raise(asked{Job: "a"})
				apptest.Pass(timeout - time.Millisecond)
				app.shows("a processing, attempt 1 of 3")
				apptest.Pass(time.Millisecond)
				app.shows("a failed, attempt 1 of 3: no event resolved it within 1m0s of its command")
				apptest.Pass(backoff)
				app.shows("a processing, attempt 2 of 3")
				apptest.Pass(time.Hour)
				apptest.Equal(t, "the status", app.row("a").Status, managed.Abandoned)
				apptest.Equal(t, "the calls", len(calls.All()), 3)
				if kind == "an event" {
					apptest.Equal(t, "the commands that took effect", len(apptest.Stored[sent](t, store)), 3)
				}
			})
		})
	}
}

func TestTheCommandOfOnExhausted(t *testing.T) {
	run := func(what string, notice func(item, string) dcb.Command, test func(*testing.T, *instance)) {
		t.Run(what, func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				definition := processing(new(apptest.List[item]), breakDown)
				definition.MaxAttempts, definition.OnExhausted = 1, notice
				app := start(t, store, definition)
				app.Raise(asked{Job: "a"})
				test(t, app)
			})
		})
	}
	run("may be left out", nil, func(_ *testing.T, app *instance) { app.shows("a abandoned, attempt 1 of 1: down") })
	run("may be rejected", func(item, string) dcb.Command { return failing(dcb.Reject("too late")) }, func(_ *testing.T, app *instance) {
		app.shows("a abandoned, attempt 1 of 1: down; the command of OnExhausted was rejected: too late")
	})
	var tries atomic.Int32
	run("is tried again until it goes through", func(item item, lastError string) dcb.Command {
		switch tries.Add(1) {
		case 1:
			return failing(errDown)
		case 2:
			panic("boom")
		}
		return giveUp(item, lastError)
	}, func(t *testing.T, app *instance) {
		app.shows("a failed, attempt 1 of 1: down")
		apptest.Equal(t, "the last failure", app.Status(name).LastFailure.Error, "down; then: the command of OnExhausted: down")
		apptest.Pass(time.Hour)
		app.shows("a abandoned, attempt 1 of 1: down")
		apptest.Same(t, "the notices", apptest.Payloads[gaveUp](t, app.store), gaveUp{"a", "down"})
	})
}

func TestAFaultOfTheStoreCostsNoAttempt(t *testing.T) {
	for _, fault := range []error{dcb.ErrConflict, dcb.ErrUnavailable, dcb.ErrOutcomeUnknown} {
		t.Run(fault.Error(), func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				healed := time.Now().Add(20 * time.Second)
				faulty := &apptest.Faulty{Backend: store, OnAppend: func(
					ctx context.Context, requests []dcb.AppendRequest, next apptest.AppendFunc,
				) ([]dcb.Result, error) {
					if carries(requests, "Done") && time.Now().Before(healed) {
						return nil, fault
					}
					return next(ctx, requests...)
				}}
				app := start(t, faulty, processing(new(apptest.List[item]), finish))
				app.Raise(asked{Job: "a"})
				apptest.Pass(10 * time.Second)
				app.shows("a pending")
				apptest.Equal(t, "the state", app.Status(name).State, ops.StateFailing)
				apptest.Pass(20 * time.Second)
				app.shows("a completed, attempt 1 of 3")
			})
		})
	}
}

func TestFailingAndWaitingItemsHoldUpNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := start(t, store, processing(new(apptest.List[item]), func(item item) (dcb.Command, error) {
			return map[string]func(managed.Item[string]) (dcb.Command, error){"fail": breakDown, "wait": wait, "": finish}[item.Value](item)
		}))
		var events []dcb.Payload
		for i := range 60 {
			events = append(events, asked{fmt.Sprint("f", i), "fail"}, asked{fmt.Sprint("w", i), "wait"})
		}
		apptest.Put(t, store, append(events, asked{Job: "last"})...)
		apptest.Pass(0)
		apptest.Equal(t, "the last item", app.row("last").Status, managed.Completed)
		apptest.Equal(t, "the backlog", app.Status(name).Backlog, 120)
	})
}

type reserved struct{ Products []string }

func (reserved) EventType() string { return "Reserved" }
func (reserved) Stream() string    { return "inventory" }

func TestEveryMappingRunsWithTheSourceIDAndTheContext(t *testing.T) {
	const order dcb.Entity[string] = "order"
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		definition := processing(&calls, wait)
		definition.Collect = dcb.NewFold(
			dcb.On(func(c *managed.Collector[string], e dcb.Event[asked]) { c.Add(e.Data.Job, "asked") }),
			dcb.On(func(c *managed.Collector[string], e dcb.Event[reserved]) {
				for _, product := range e.Data.Products {
					c.Add(order.ID(e)+":"+product, c.Context.Environment)
				}
			}),
			dcb.On(func(c *managed.Collector[string], e dcb.Event[reserved]) {
				c.Add(order.ID(e)+":pen", "too late")
				c.Add(order.ID(e), c.Context.App+" "+c.Context.List)
			}),
		)
		definition.Resolve = dcb.NewFold(dcb.On(func(r *managed.Resolver, _ dcb.Event[done]) { r.Complete("7:" + r.Context.Environment) }))
		app := startWith(t, store, duly.Config{Environment: "staging", Streams: []string{"inventory"}}, definition)
		app.Raise(asked{Job: "7:ink"})
		_, err := app.Execute(t.Context(), dcb.Raise(reserved{[]string{"ink", "pen", "staging"}}, order.Tag("7")))
		apptest.Must(t, err)
		app.Raise(done{})

		var got []string
		for _, row := range allRows(t, app.list, "", 0) {
			got = append(got, fmt.Sprintf("%s=%s %s", row.ID, row.Value, row.Status))
		}
		apptest.Same(
			t,
			"the rows",
			got,
			"7:ink=asked pending",
			"7:pen=staging pending",
			"7=test Jobs pending",
			"7:staging=staging completed",
		)
		apptest.Equal(t, "the item's context", calls.All()[0].Context, managed.Context{App: "test", Environment: "staging", List: name})
	})
}

func TestAnOutageThatProcessMeetsForOneItemHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := start(t, store, processing(new(apptest.List[item]), func(item item) (dcb.Command, error) {
			if item.ID == "elsewhere" {
				return nil, dcb.ErrUnavailable
			}
			return finish(item)
		}))
		app.Raise(asked{Job: "elsewhere"}, asked{Job: "here"})
		apptest.Pass(time.Minute)
		app.shows("elsewhere pending", "here completed, attempt 1 of 3")
	})
}
