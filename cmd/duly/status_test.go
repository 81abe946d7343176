package main

import (
	"strings"
	"testing"
	"time"

	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func TestStatusShowsCallsAndAbandonedItems(t *testing.T) {
	now, out := time.Now(), &strings.Builder{}
	in := &invocation{globals: globals{DB: "shop.db"}, environment: environment{stdout: out}}
	Must(t, printOverview(in, overview{Now: now, Processors: []ops.Status{{
		Name: "Pay", Kind: ops.ManagedList, State: ops.StateRunning, CallsInFlight: 12, CallsOverdue: 1, ItemsAbandoned: 400,
		OldestCall: &ops.Call{Item: hostile, Since: now.Add(-4 * time.Second)},
		Waiting:    &ops.Wait{Reason: ops.WaitRetryAfter, Until: now.Add(26 * time.Second)},
	}}}))
	wantHarmless(t, out.String())
	_, said, _ := strings.Cut(out.String(), "\nPay\n")
	Equal(t, "what it says", said, `  12 calls in flight; the oldest began 4s ago, on item `+escape(hostile)+`
  1 call overdue: cancelled, but still running; make the handler return when its context ends
  the next call waits for another 26s: the other system is down or asked for a pause
  400 items abandoned; see: duly todo Pay --status abandoned --db shop.db
  to retry every abandoned item: duly retry Pay --all --db shop.db
  to try again now: duly restart Pay --db shop.db
`)
}

func TestStatusSaysWhyNoCallBegins(t *testing.T) {
	now := time.Now()
	for want, wait := range map[string]ops.Wait{
		"the next call waits: it is at its rate limit": {
			Reason: ops.WaitRate, Until: now.Add(time.Millisecond),
		},
		"the next call waits until a running one ends: it backs off after a failure": {Reason: ops.WaitBackoff},
		"the next call waits for another 1m0s: quota":                                {Reason: "quota", Until: now.Add(time.Minute)},
	} {
		Same(t, "the lines", callsOf(ops.Status{Waiting: &wait}, now), want)
	}
	Same(t, "the lines of an idle processor", callsOf(ops.Status{}, now))
}
