package dulytest_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/testing/dulytest"
)

var centsToPay = dcb.NewFold(dcb.On(func(c *managed.Collector[int], e dcb.Event[TransferRequested]) {
	c.Add(c.Context.Environment+e.Data.Transfer, e.Data.Cents)
}))

func payTranslation(gateway *fakeGateway) managed.Translation[int, string] {
	return managed.Translation[int, string]{
		System: "Gateway", Collect: centsToPay, OnExhausted: managed.Silent[int], MaxAttempts: 2,
		Translate: func(ctx context.Context, item managed.Item[int]) (string, error) {
			return gateway.Pay(ctx, item.Key.String())
		},
		OnAnswer: func(item managed.Item[int], reference string) dcb.Command {
			return dcb.Raise(TransferExecuted{item.ID, reference})
		},
	}
}

func payList(gateway *fakeGateway) *managed.List[int] {
	return managed.New("Pay", payTranslation(gateway))
}

func TestAManagedListIsFollowedThroughItsStatusesAndEveryCrash(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		gateway := &fakeGateway{err: errDown}
		dulytest.Managed(t, payList(gateway)).
			GivenBeforeDeployment(TransferRequested{"old", 1}).
			Given(TransferRequested{"t1", 100}).ThenRows(managed.Pending, "t1").ThenItem("t1", 100).
			WhenSettled().ThenFailed("is down").ThenRow("t1", managed.Failed, 1).
			WhenRestarted().
			WhenTimePasses(10*time.Second).ThenNoEvents().ThenRow("t1", managed.Abandoned, 2).
			Do(func() { gateway.err = nil }).
			WhenInstructed(ops.Instruction{Action: ops.Retry, Item: "t1"}).ThenEvents(TransferExecuted{"t1", "GW-1"}).
			WhenInstructed(ops.Instruction{Action: ops.Rebuild}).ThenNoEvents().ThenRows(managed.Completed, "t1")
	})
}

func TestAManagedListStallsAndIsSkipped(t *testing.T) {
	bad := dulytest.Raw[TransferRequested](1, `{"Cents":"many"}`)
	dulytest.CheckCrashes(t, func(t testing.TB) {
		dulytest.Managed(t, payList(&fakeGateway{})).
			Given(bad, TransferRequested{"t1", 100}).
			WhenSettled().ThenNoEvents().ThenStalledOn(bad).
			WhenInstructed(ops.Instruction{Action: ops.Skip}).ThenEvents(TransferExecuted{"t1", "GW-1"})
	})
}

func TestAManagedListSeesItsContextAloneAndInAnApp(t *testing.T) {
	dulytest.Managed(t, payList(&fakeGateway{})).WithContext("bank", "staging-").
		Given(TransferRequested{"t1", 100}).ThenRows(managed.Pending, "staging-t1")
	dulytest.App(t, configOf(payList(&fakeGateway{}))).
		When(dcb.Raise(TransferRequested{"t1", 100})).ThenRows("Pay", managed.Completed, "t1")
}

func TestTheAssertionsOnAManagedListFail(t *testing.T) {
	paid := func(t testing.TB) *dulytest.ManagedTest[int] {
		return dulytest.Managed(t, payList(&fakeGateway{})).Given(TransferRequested{"t1", 100}).WhenSettled()
	}
	mustFail(t, "ThenRow", func(t testing.TB) {
		paid(t).ThenRow("t1", managed.Completed, 2)
	}, `item "t1" is completed, attempt 1 of 2; want it completed, with attempts: 2`)
	mustFail(t, "ThenRow", func(t testing.TB) {
		paid(t).ThenRow("t2", managed.Pending, 0)
	}, `Pay has not collected item "t2"`)
	mustFail(t, "ThenRows", func(t testing.TB) {
		paid(t).ThenRows(managed.Completed, "t2")
	}, "the completed items of Pay differ", "- t2", "+ t1")
	mustFail(t, "ThenItem", func(t testing.TB) {
		paid(t).ThenItem("t1", 7)
	}, "- 7", "+ 100")
	mustFail(t, "ThenFailed", func(t testing.TB) {
		paid(t).ThenFailed("down")
	}, "Pay did not fail")
	mustFail(t, "ThenStalledOn", func(t testing.TB) {
		paid(t).ThenStalledOn(TransferRequested{"t1", 100})
	}, "Pay is not stalled on that event")
	mustFail(t, "WithContext", func(t testing.TB) {
		paid(t).WithContext("bank", "staging")
	}, "put WithContext before")
}

func TestTheCrashCheckFindsATranslationThatIsNotSafeToRepeat(t *testing.T) {
	check := func(t testing.TB, translate func(*fakeGateway, context.Context, managed.Item[int]) (string, error)) {
		t.Helper()
		dulytest.CheckCrashes(t, func(t testing.TB) {
			gateway := &fakeGateway{}
			definition := payTranslation(gateway)
			definition.OnAnswer = nil
			definition.Translate = func(ctx context.Context, item managed.Item[int]) (string, error) {
				return translate(gateway, ctx, item)
			}
			dulytest.Managed(t, managed.New("Pay", definition)).Given(TransferRequested{"t1", 100}).WhenSettled()
		})
	}
	mustFail(t, "check(t", func(t testing.TB) {
		check(t, func(gateway *fakeGateway, ctx context.Context, _ managed.Item[int]) (string, error) {
			return gateway.Pay(ctx, rand.Text())
		})
	}, `used another key for the call "pay"`)
	mustFail(t, "check(t", func(t testing.TB) {
		check(t, func(gateway *fakeGateway, ctx context.Context, item managed.Item[int]) (string, error) {
			if len(gateway.paid) > 0 {
				return "", errDeclined // as a gateway that calls a repeat a duplicate
			}
			return gateway.Pay(ctx, item.Key.String())
		})
	}, `- item "t1" of Pay is completed`, `+ item "t1" of Pay is failed`)
}
