package dulytest_test

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/testing/dulytest"
)

func raiseAsync(key func(*automation.Writer, item) idempotency.Key) handler {
	return func(ctx context.Context, w *automation.Writer, item item) error {
		return w.RaiseAsync(ctx, TransferExecuted{item.ID, key(w, item).String()}, key(w, item))
	}
}

func withTransfers(handle handler) func(testing.TB) {
	return func(t testing.TB) {
		t.Helper()
		dulytest.App(t, configOf(executeWith(handle))).Given(t1, t2).WhenSettled()
	}
}

func TestSoundCodeSurvivesEveryCrash(t *testing.T) {
	for name, scenario := range map[string]func(testing.TB){
		"a chain of features": func(t testing.TB) {
			dulytest.App(t, configOf(executeTransfer(&fakeGateway{}), payFee, blockCards)).
				Given(issued1, CardIssued{"a1", "c2"}, CardIssued{"a1", "c3"}).
				When(dcb.Raise(frozen1)).
				When(IssueCard{"a1", "c4"}).ThenRejected("frozen")
		},
		"a new key for each attempt": func(t testing.TB) {
			gateway := &fakeGateway{err: errDeclined}
			dulytest.App(t, bank(gateway)).When(dcb.Raise(t1)).WhenTimePasses(time.Hour).
				Do(func() { gateway.err = nil }).
				WhenTimePasses(time.Hour).ThenEvents(paid1)
		},
		"a stop and its restart": func(t testing.TB) {
			gateway := &fakeGateway{err: errFrozen}
			dulytest.Automation(t, executeTransfer(gateway)).Given(t1).WhenBatchRuns().ThenStopped().
				Do(func() { gateway.err = nil }).
				WhenInstructed(ops.Instruction{Action: ops.Restart}).ThenEvents(paid1).
				WhenItemsAreRedelivered().ThenItemsHandled(1)
		},
		"a skip": func(t testing.TB) {
			dulytest.Policy(t, rejectingA1(policy.Stall)).Given(frozen1, issued2, frozen2).WhenReacting().
				WhenInstructed(ops.Instruction{Action: ops.Skip}).ThenEvents(blocked2).
				WhenRedelivered().ThenNoEvents()
		},
		"generated fields": func(t testing.TB) {
			dulytest.Command(t).Ignoring(LetterTyped{}, "letter", "lines.ID").Meanwhile(frozen1).When(typeLetter("hello"))
		},
		"event ids in payloads": withTransfers(raiseAsync(itemKey)),
	} {
		t.Run(name, func(t *testing.T) { dulytest.CheckCrashes(t, scenario) })
	}
}

func TestACrashCutsAChainAtEachRequest(t *testing.T) {
	var runs []string
	dulytest.CheckCrashes(t, func(t testing.TB) {
		var handled []string
		withTransfers(func(ctx context.Context, w *automation.Writer, item item) error {
			handled = append(handled, item.ID)
			return raiseAsync(itemKey)(ctx, w, item)
		})(t)
		runs = append(runs, strings.Join(handled, " "))
	})
	want := []string{
		"t1 t2",                   // undisturbed
		"t1 t2 t1 t2", "t1 t2 t2", // around the first request
		"t1 t2 t2", "t1 t2", // around the second
		"t1 t2", "t1 t2", // around the bookmark
	}
	if !slices.Equal(runs, want) {
		t.Errorf("the runs handled %q, want %q", runs, want)
	}
}

func TestTheCrashCheckFindsPlantedBugs(t *testing.T) {
	const beforeTheWrite = "crash 1 of 6, before ExecuteTransfer stores TransferExecuted"
	for name, c := range map[string]struct {
		handle handler
		says   []string
	}{
		"a random key on a write that the crash swallows": {
			raiseUnder(randomKey), []string{beforeTheWrite, "another key for the write of TransferExecuted"},
		},
		"a random key in a chain": {
			raiseAsync(randomKey), []string{beforeTheWrite, "another key for the write of TransferExecuted"},
		},
		"a random key on an outside call": {
			payUnderRandomKey, []string{beforeTheWrite, `another key for the call "pay" for item "t1"`},
		},
		"a write after the one that removes the item": {
			func(ctx context.Context, w *automation.Writer, item item) error {
				if err := raiseUnder(itemKey)(ctx, w, item); err != nil {
					return err
				}
				_, err := w.Raise(ctx, CardIssued{"a1", item.ID}, item.Key("card"))
				return err
			},
			[]string{"crash 2 of 10, after ExecuteTransfer stores TransferExecuted", `- CardIssued {"Account":"a1","Card":"t1"}`},
		},
		"a call after the write that removes the item": {
			func(ctx context.Context, w *automation.Writer, item item) error {
				err := raiseUnder(itemKey)(ctx, w, item)
				dulytest.OutsideCall(ctx, "mail", item.Key("mail").String())
				return err
			},
			[]string{"crash 2 of 6, after", `- (the call "mail" for item "t1", by ExecuteTransfer)`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			mustFail(t, "CheckCrashes", func(t testing.TB) {
				dulytest.CheckCrashes(t, withTransfers(c.handle))
			}, c.says...)
		})
	}
}

func TestACheckOfTheUsersOwnNamesThePoint(t *testing.T) {
	mustFail(t, "t.Fatalf", func(t testing.TB) {
		dulytest.CheckCrashes(t, func(t testing.TB) {
			gateway := &fakeGateway{}
			withTransfers(func(ctx context.Context, w *automation.Writer, item item) error {
				_, _ = gateway.Pay(context.Background(), rand.Text())
				return raiseUnder(itemKey)(ctx, w, item)
			})(t)
			if len(gateway.paid) != 2 {
				t.Fatalf("paid %d times", len(gateway.paid))
			}
		})
	}, "paid 3 times", "that was at crash 1 of 6")
}

func TestAScenarioThatCannotBeCheckedIsRefused(t *testing.T) {
	var runs int
	for says, scenario := range map[string]func(testing.TB){
		"begin exactly one": func(testing.TB) {},
		"writes nothing":    func(t testing.TB) { dulytest.Command(t).Given(frozen1) },
		"another course": func(t testing.TB) {
			runs++
			dulytest.Command(t).When(dcb.Raise([]dcb.Payload{t1, frozen1}[runs%2]))
		},
	} {
		mustFail(t, "CheckCrashes", func(t testing.TB) {
			dulytest.CheckCrashes(t, scenario)
		}, says)
	}
}
