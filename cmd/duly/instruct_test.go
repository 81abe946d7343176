package main

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/readmodel"
)

func TestRetryRevivesAnAbandonedItem(t *testing.T) {
	bothWays(t, func(t *testing.T, s shell, store dcb.Store) {
		Put(t, store, Added{Job: "order-1"})
		contains(t, s.shows("order-1", "todo", "Call", "--status", "abandoned"), "down")
		s.ok("retry", "Call", "order-1")
		Same(t, "the notes", await[note](t, store, 1), "order-1")
	}, func() []duly.Component {
		var calls atomic.Int64
		return []duly.Component{managed.New("Call", managed.Translation[int, string]{
			System:  "Phone",
			Collect: dcb.NewFold(dcb.On(func(c *managed.Collector[int], e dcb.Event[Added]) { c.Add(e.Data.Job, 0) })),
			Translate: func(_ context.Context, item managed.Item[int]) (string, error) {
				if calls.Add(1) == 1 {
					return "", errors.New("down")
				}
				return item.ID, nil
			},
			OnAnswer:    func(_ managed.Item[int], answer string) dcb.Command { return dcb.Raise(note(answer)) },
			OnExhausted: managed.Silent[int],
			MaxAttempts: 1,
		})}
	})
}

// phoning is the list "Call". The first call for each item fails with the item's
// id, and gives up. One for "later" is never ready.
func phoning() []duly.Component {
	var called sync.Map
	return []duly.Component{managed.New("Call", managed.Translation[int, string]{
		System:  "Phone",
		Collect: dcb.NewFold(dcb.On(func(c *managed.Collector[int], e dcb.Event[Added]) { c.Add(e.Data.Job, 0) })),
		Translate: func(_ context.Context, item managed.Item[int]) (string, error) {
			if item.ID == "later" {
				return "", managed.NotBefore(time.Date(2200, 1, 2, 3, 4, 5, 0, time.UTC))
			}
			if _, again := called.LoadOrStore(item.ID, true); !again {
				return "", managed.Permanent(errors.New(item.ID))
			}
			return item.ID, nil
		},
		OnAnswer:    func(_ managed.Item[int], answer string) dcb.Command { return dcb.Raise(note(answer)) },
		OnExhausted: managed.Silent[int],
	})}
}

func TestAbandonedItemsAreRetriedInBulk(t *testing.T) {
	bothWays(t, func(t *testing.T, s shell, store dcb.Store) {
		Put(t, store, Added{Job: "busy-1"}, Added{Job: "unknown"}, Added{Job: "busy-2"})
		s.shows("3 items abandoned", "status")
		contains(t, s.ok("retry", "Call", "--matching", "busy", "--json"), `"action":"retry-all"`, `"matching":"busy"`)
		Same(t, "the notes", await[note](t, store, 2), "busy-1", "busy-2")
		contains(t, s.shows("1 item abandoned", "status"), "duly retry Call --all")
		s.ok("retry", "Call", "--all")
		Same(t, "the notes", await[note](t, store, 3), "busy-1", "busy-2", "unknown")
	}, phoning)
}

func TestACancelClosesAnItemAndARetryUndoesIt(t *testing.T) {
	bothWays(t, func(t *testing.T, s shell, store dcb.Store) {
		Put(t, store, Added{Job: "later"})
		s.shows("2200-01-02T03:04:05Z", "todo", "--status", "pending")
		s.ok("cancel", "Call", "later", "--reason", hostile, "--by", "ann")
		Same(t, "the instructions", Payloads[ops.Instruction](t, store),
			ops.Instruction{Action: ops.Cancel, Processor: "Call", By: "ann", Reason: hostile, Item: "later"})
		wantHarmless(t, s.shows("later", "todo", "--status", "cancelled"))
		s.ok("retry", "Call", "later")
		s.shows("later", "todo", "--status", "pending")
	}, phoning)
}

func TestRebuildFoldsTheLogAgain(t *testing.T) {
	store, folded := openStore(t, newPath(t)), make(chan string, 8)
	jobs := readmodel.NewPublishing("Jobs", dcb.NewFold(dcb.On(func(_ *int, e dcb.Event[Added]) { folded <- e.Data.Job })))
	app := Build(t, store, duly.Config{}, jobs)
	Must(t, app.Start(t.Context()))
	Put(t, store, Added{Job: "only"})
	Equal(t, "the first fold", <-folded, "only")
	onConsole(t, consoleOf(t, app)).ok("rebuild", "Jobs")
	Equal(t, "the second fold", <-folded, "only")
}

func TestASuggestedCommandRunsAsItStands(t *testing.T) {
	bothWays(t, func(t *testing.T, s shell, store dcb.Store) {
		Put(t, store, Added{Job: "poison"}, Added{Job: "next"})
		for _, lead := range []string{"now: duly ", "for good: duly "} {
			_, rest, _ := strings.Cut(s.shows(lead, "status"), lead)
			command, _, _ := strings.Cut(rest, "\n")
			shell{t: t, env: s.env}.ok(strings.Fields(command)...)
		}
		Same(t, "the notes", await[note](t, store, 1), "next")
	}, func() []duly.Component { return []duly.Component{noting(policy.FromTheBeginning)} })
}

func TestStatusExplainsAnUnassignedProcessor(t *testing.T) {
	path := newPath(t)
	s, app := onFile(t, path), Build(t, openStore(t, path), duly.Config{}, noting(policy.FromNowOn))
	Must(t, app.Start(t.Context()))
	s.shows("running", "status")
	Must(t, app.Stop(t.Context()))
	contains(t, s.ok("status"), "unassigned", "no instance runs it")
}
