package managed_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func TestATranslationIsProcessingDuringItsCallAndCompletesWithItsCommand(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := start(t, store, translating(new(apptest.List[item]), func(ctx context.Context, item item) (string, error) {
			time.Sleep(time.Second)
			return answer(ctx, item)
		}))
		app.Raise(asked{Job: "a"})
		app.shows("a processing, attempt 1 of 3")
		apptest.Pass(time.Second)
		app.shows("a completed, attempt 1 of 3")
		row := app.row("a")
		apptest.Equal(t, "the time of the call", row.CompletedAt.Sub(row.ProcessedAt), time.Second)

		raised := apptest.Stored[sent](t, store)[0]
		apptest.Equal(t, "the command's event", raised.Data, sent{"a", "ref-a"})
		apptest.Equal(t, "its flow", dcb.Correlation.ID(raised), row.CorrelationID)
		completion := readAll(t, store, dcb.Query{{Types: []string{"duly.ItemCompleted"}}})[0]
		apptest.Same(t, "the keys of one append", []string{raised.Key, completion.Key}, "managed:Jobs:a:2/1", "managed:Jobs:a:2/2")
		apptest.Equal(t, "the system in the status", app.Status(name).Settings["system"], "Gateway")
	})
}

func TestATranslationCompletesWithoutACommand(t *testing.T) {
	for kind, onAnswer := range map[string]func(item, string) dcb.Command{
		"no OnAnswer":       nil,
		"a nil command":     func(item, string) dcb.Command { return nil },
		"an empty decision": func(item, string) dcb.Command { return failing(nil) },
	} {
		t.Run(kind, func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				var calls apptest.List[item]
				definition := translating(&calls, answer)
				definition.OnAnswer = onAnswer
				app := start(t, store, definition)
				app.Raise(asked{Job: "a"})
				app.restart()
				apptest.Pass(24 * time.Hour)
				app.shows("a completed, attempt 1 of 3")
				apptest.Same(t, "the calls", idsOf(&calls), "a")
			})
		})
	}
}

func TestTheKeyIsTheSameInEveryAttemptAndAfterARetry(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		app := start(t, store, translating(&calls, func(ctx context.Context, item item) (string, error) {
			switch len(calls.All()) {
			case 1:
				panic("boom")
			case 2:
				<-ctx.Done()
				return "", ctx.Err()
			case 3:
				return "", dcb.ErrUnavailable // the outside system's, so it does count
			}
			return answer(ctx, item)
		}))
		app.Raise(asked{"a", "note"})
		app.shows("a failed, attempt 1 of 3: panic: boom")
		apptest.Pass(backoff + timeout)
		app.shows("a failed, attempt 2 of 3: context deadline exceeded")
		apptest.Pass(time.Hour)
		app.shows("a abandoned, attempt 3 of 3: the store is unavailable")

		app.order(ops.Stop)
		app.restart()
		app.retry("a")
		app.shows("a pending")
		app.order(ops.Restart)
		app.shows("a completed, attempt 1 of 3")
		apptest.Equal(t, "the notices", len(apptest.Stored[gaveUp](t, store)), 1)
		for _, call := range calls.All() {
			apptest.Equal(t, "the key", call.Key.String(), "Jobs:a@"+string(app.row("a").Event))
			apptest.Equal(t, "the value", call.Value, "note")
		}
	})
}

// crash ends an instance in the middle of its call, and starts another.
func (i *instance) crash() {
	i.t.Helper()
	over, cancel := context.WithCancel(i.t.Context())
	cancel()
	apptest.Must(i.t, i.Stop(over))
	*i = *start(i.t, i.store, i.definition)
}

func hang(ctx context.Context, _ item) (string, error) {
	<-ctx.Done()
	return "", ctx.Err()
}

func TestACallThatIsCutShortIsMadeAgainInTheSameAttempt(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		definition := translating(&calls, func(ctx context.Context, item item) (string, error) {
			if len(calls.All()) == 1 {
				return hang(ctx, item)
			}
			return answer(ctx, item)
		})
		definition.MaxAttempts = 1
		app := start(t, store, definition)
		app.Raise(asked{Job: "a"})
		app.crash()
		app.shows("a completed, attempt 1 of 1")
		apptest.Equal(t, "the second key", calls.All()[1].Key, calls.All()[0].Key)
		apptest.Equal(t, "the command's key, as without a crash", apptest.Stored[sent](t, store)[0].Key, "managed:Jobs:a:2/1")
		apptest.Same(t, "the notices", apptest.Payloads[gaveUp](t, store))
	})
}

func TestAnItemThatKeepsCrashingItsInstanceFails(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := start(t, store, translating(new(apptest.List[item]), hang))
		app.Raise(asked{Job: "a"})
		for range 3 {
			app.shows("a processing, attempt 1 of 3")
			app.crash()
		}
		app.shows("a failed, attempt 1 of 3: the call to Gateway was cut short 3 times, and may have taken effect")
	})
}

func TestAPausedHolderCannotStoreASecondResult(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		faulty := &apptest.Faulty{Backend: store}
		paused := start(t, faulty, translating(&calls, func(context.Context, item) (string, error) {
			time.Sleep(10 * time.Second)
			return "late", nil
		}))
		paused.Raise(asked{Job: "a"})
		faulty.Revoke(false)
		start(t, store, translating(&calls, answer))
		apptest.Pass(20 * time.Second)
		paused.shows("a completed, attempt 1 of 3")
		apptest.Same(t, "the results", apptest.Payloads[sent](t, store), sent{"a", "ref-a"})
		apptest.Equal(t, "the second key", calls.All()[1].Key, calls.All()[0].Key)
	})
}

func TestAFaultOfTheStoreRepeatsNoCall(t *testing.T) {
	for kind, c := range map[string]struct {
		fault error
		lands bool
		// durable says that the answer outlasts a restart during the fault.
		durable bool
	}{
		"a conflict":                     {fault: dcb.ErrConflict, durable: true},
		"an outage":                      {fault: dcb.ErrUnavailable},
		"a lost write":                   {fault: dcb.ErrOutcomeUnknown},
		"a write that landed unheard of": {fault: dcb.ErrOutcomeUnknown, lands: true, durable: true},
	} {
		t.Run(kind, func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				healed := time.Now().Add(20 * time.Second)
				faulty := &apptest.Faulty{Backend: store, OnAppend: func(
					ctx context.Context, requests []dcb.AppendRequest, next apptest.AppendFunc,
				) ([]dcb.Result, error) {
					if !carries(requests, "Sent") || !time.Now().Before(healed) {
						return next(ctx, requests...)
					}
					if c.lands {
						_, _ = next(ctx, requests...)
					}
					return nil, c.fault
				}}
				var calls apptest.List[item]
				app := start(t, faulty, translating(&calls, answer))
				app.Raise(asked{Job: "a"})
				if apptest.Pass(10 * time.Second); c.durable {
					app.restart()
				}
				apptest.Pass(20 * time.Second)
				app.shows("a completed, attempt 1 of 3")
				apptest.Same(t, "the calls", idsOf(&calls), "a")
				apptest.Same(t, "the results", apptest.Payloads[sent](t, store), sent{"a", "ref-a"})
			})
		})
	}
}

func TestAfterAnAnswerOnlyTheCommandIsRetried(t *testing.T) {
	const prefix = "Gateway has answered, but its command did not go through: "
	for kind, c := range map[string]struct {
		command     func() dcb.Command
		first, last string
	}{
		"rejected": {
			func() dcb.Command { return failing(dcb.Reject("closed")) },
			"abandoned, attempt 1 of 3: " + prefix + "closed", "abandoned, attempt 1 of 3: " + prefix + "closed",
		},
		"failing": {
			func() dcb.Command { return failing(errDown) },
			"failed, attempt 1 of 3: " + prefix + "down", "abandoned, attempt 3 of 3: " + prefix + "down",
		},
		"panicking": {
			func() dcb.Command { panic("boom") },
			"failed, attempt 1 of 3: " + prefix + "panic: boom", "abandoned, attempt 3 of 3: " + prefix + "panic: boom",
		},
	} {
		t.Run(kind, func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				var (
					calls apptest.List[item]
					fixed atomic.Bool
				)
				definition := translating(&calls, answer)
				definition.OnAnswer = func(item item, answer string) dcb.Command {
					if fixed.Load() {
						return dcb.Raise(sent{item.ID, answer})
					}
					return c.command()
				}
				app := start(t, store, definition)
				app.Raise(asked{Job: "a"})
				app.shows("a " + c.first)
				app.restart()
				apptest.Pass(24 * time.Hour)
				app.shows("a " + c.last)
				apptest.Equal(t, "parked with its answer", app.row("a").Answered, true)

				fixed.Store(true)
				app.restart()
				app.retry("a")
				app.shows("a completed, attempt 1 of 3")
				apptest.Same(t, "the calls", idsOf(&calls), "a")
				apptest.Same(t, "the results", apptest.Payloads[sent](t, store), sent{"a", "ref-a"})
				apptest.Same(t, "the notices", apptest.Payloads[gaveUp](t, store))
			})
		})
	}
}

func TestAnAnswerTooLargeToKeepParksItsItemAndSaysSo(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		definition := translating(&calls, func(context.Context, item) (string, error) { return strings.Repeat("x", 1<<20), nil })
		definition.OnAnswer = func(item, string) dcb.Command { return failing(errors.New("no")) }
		app := start(t, store, definition)
		app.Raise(asked{Job: "a"})
		apptest.Pass(time.Hour)
		if row := app.row(
			"a",
		); row.Status != managed.Abandoned || row.Answered ||
			!strings.Contains(row.LastError, "a retry will call it again") {
			t.Errorf("the row is %s", row)
		}
		apptest.Same(t, "the calls", idsOf(&calls), "a")
		apptest.Same(t, "the notices", apptest.Payloads[gaveUp](t, store))
	})
}
