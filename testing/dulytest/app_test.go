package dulytest_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/readmodel"
	"github.com/duly-go/duly/testing/dulytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// payFee makes a chain: a freeze blocks cards, and each blocked card costs a transfer.
var payFee = policy.New("PayFee", policy.Config{Start: policy.FromNowOn, OnRejection: policy.Stall},
	policy.On(func(e dcb.Event[CardBlocked]) dcb.Command {
		return dcb.Raise(TransferRequested{"fee-" + e.Data.Card, 5})
	}))

func TestACommandSettlesThroughEveryFeature(t *testing.T) {
	model := readmodel.NewPublishing("Cards", cards)
	test := dulytest.App(t, configOf(model, executeTransfer(&fakeGateway{}), payFee, blockCards)).
		When(IssueCard{"a1", "c1"}).ThenEvents(issued1).
		When(dcb.Raise(frozen1)).ThenEvents(frozen1, blocked1, TransferRequested{"fee-c1", 5}, TransferExecuted{"fee-c1", "GW-1"}).
		ThenResult(func(result dcb.Result) {
			if result.Position != 2 {
				t.Errorf("the result is at %d, want the command's own", result.Position)
			}
		}).
		When(IssueCard{"a1", "c2"}).ThenRejected("frozen").ThenError(errFrozen).
		WhenRestarted().WhenSettled().ThenNoEvents().ThenTodo("ExecuteTransfer")
	if state, _ := model.State(); !state.Frozen || len(state.Usable) > 0 {
		t.Errorf("the read model shows %+v", state)
	}

	if _, err := test.App().Execute(t.Context(), dcb.Raise(t1)); err != nil {
		t.Fatal(err)
	}
	test.WhenSettled().ThenEvents(TransferExecuted{"t1", "GW-2"})
}

func TestARestartRunsTheFeaturesAgain(t *testing.T) {
	feature := func(b *duly.Builder) {
		handled := 0
		b.Add(executeWith(func(ctx context.Context, w *automation.Writer, item item) error {
			handled++
			_, err := w.Raise(ctx, TransferExecuted{item.ID, fmt.Sprint(handled)}, item.Key("executed"))
			return err
		}))
	}
	dulytest.App(t, duly.Config{Features: []duly.Feature{feature}}).
		Given(t1).WhenSettled().ThenEvents(TransferExecuted{"t1", "1"}).
		WhenRestarted().Given(t2).WhenSettled().ThenEvents(TransferExecuted{"t2", "1"})
}

func TestProcessorsShowTheirState(t *testing.T) {
	dulytest.App(t, bank(&fakeGateway{err: errDown})).
		When(dcb.Raise(t1)).ThenProcessor("ExecuteTransfer", ops.StateFailing).ThenProcessor("BlockCards", ops.StateRunning).
		WhenInstructed(ops.Instruction{Action: ops.Stop, Processor: "BlockCards"}).ThenProcessor("BlockCards", ops.StateStopped)
	mustFail(t, "ThenProcessor", func(t testing.TB) {
		dulytest.App(t, bank(&fakeGateway{err: errDown})).When(dcb.Raise(t1)).ThenProcessor("ExecuteTransfer", ops.StateRunning)
	}, "is failing, want it running", "the gateway is down")
}

func TestSettlingEndsOnEndlessWork(t *testing.T) {
	echo := whenFrozen(policy.Stall, func(account string) dcb.Command { return dcb.Raise(AccountFrozen{account}) })
	mustFail(t, "When(", func(t testing.TB) {
		dulytest.App(t, configOf(echo)).
			When(dcb.Raise(frozen1))
	}, "never ends", `AccountFrozen {"Account":"a1"} tags ["account:a1"], by BlockCards`)
}

// A watch is a to-do list that notes when it is polled.
type watch func(time.Time)

func (w watch) Due(_ context.Context, request automation.DueRequest) (automation.Due[string, Transfer], error) {
	w(request.Now)
	return automation.Due[string, Transfer]{Position: request.Position}, nil
}

func TestWeeksOfPollsRunInOrder(t *testing.T) {
	const weeks = 6 * 7 * 24 * time.Hour
	var polls []time.Time
	poller := func(every time.Duration) duly.Component {
		a := automation.New(every.String(), watch(func(now time.Time) { polls = append(polls, now) }), raiseUnder(itemKey))
		a.Pacing.IdlePollInterval = every
		return a
	}
	test := dulytest.App(t, configOf(poller(7*time.Minute), poller(time.Hour))).WhenTimePasses(weeks)
	if want := int(weeks/(7*time.Minute) + weeks/time.Hour + 2); len(polls) != want || !slices.IsSortedFunc(polls, time.Time.Compare) {
		t.Errorf("got %d polls, want %d in order", len(polls), want)
	}
	if !test.Now().Equal(dulytest.Epoch().Add(weeks)) {
		t.Errorf("the clock is at %s", test.Now())
	}
}
