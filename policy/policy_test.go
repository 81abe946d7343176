package policy_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/policy"
)

// finish is not idempotent by its own rules, so any repeat shows in the log.
type finish string

func (job finish) Execute(_ context.Context, d *dcb.Decision) error {
	switch job {
	case "panics":
		panic("boom")
	case "rejected":
		return dcb.Reject("not this one")
	case "empty":
	default:
		d.Raise(Done(job))
	}
	return nil
}

func finishing(start policy.Start, onRejection policy.OnRejection) *policy.Policy {
	return policy.New("Finish", policy.Config{Start: start, OnRejection: onRejection}, policy.On(func(e dcb.Event[Added]) dcb.Command {
		switch e.Data.Job {
		case "passes":
			return nil
		case "mapping panics":
			panic("boom")
		}
		return finish(e.Data.Job)
	}))
}

func jobs(names ...string) (events []dcb.Payload) {
	for _, name := range names {
		events = append(events, Added{Job: name})
	}
	return events
}

func bookmark(t *testing.T, store dcb.Store) dcb.Position {
	t.Helper()
	bookmarks, err := store.Bookmarks(t.Context())
	Must(t, err)
	return bookmarks["Finish"]
}

func TestAReactionIsKeyedTracedAndStoredWithTheBookmark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		backend := &Faulty{Backend: store}
		backend.OnAppend = func(ctx context.Context, requests []dcb.AppendRequest, next AppendFunc) ([]dcb.Result, error) {
			if r := requests[0]; strings.HasPrefix(r.Key, "policy:") && (r.Bookmark == nil || r.Fence.Lease != "Finish") {
				t.Errorf("a reaction went without its bookmark or fence: %+v", r)
			}
			return next(ctx, requests...)
		}
		app := Start(t, backend, duly.Config{Instance: "here"}, finishing(policy.FromNowOn, policy.Stall))
		app.Raise(Added{Job: "a"})
		cause, done := Stored[Added](t, store)[0], Stored[Done](t, store)[0]
		Equal(t, "key", done.Key, "policy:Finish@"+string(cause.ID))
		Same(t, "tags", done.Tags, "job:a", "x-actor:Finish", "x-channel:policy", "x-command:finish", "x-instance:here",
			dcb.CausedBy.Tag(cause.ID), dcb.Correlation.Tag(dcb.Correlation.ID(cause)))
		Equal(t, "bookmark", bookmark(t, store), cause.Position)
		started := Lifecycle[ops.Started](app, "Finish")[0]
		Equal(t, "choices", started.Settings["start"]+" "+started.Settings["onRejection"], "from-now-on stall")

		for _, job := range []string{"empty", "passes"} {
			last := Put(t, store, Added{Job: job}).Position
			synctest.Wait()
			Equal(t, "bookmark after an event that "+job, bookmark(t, store), last)
		}
	})
}

func TestAnEventThatComesAgainTakesNoEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, jobs("a", "b", "c", "d")...)
		p := finishing(policy.FromTheBeginning, policy.Stall)
		Must(t, Start(t, store, duly.Config{}, p).Stop(t.Context()))
		_, err := store.Append(t.Context(), dcb.AppendRequest{Bookmark: &dcb.BookmarkMove{Name: "Finish", From: 4, To: 0}})
		Must(t, err)
		app := Start(t, store, duly.Config{}, p)
		Equal(t, "events that came again", app.Status("Finish").ItemsHandled, 4)
		Same(t, "done", Payloads[Done](t, store), "a", "b", "c", "d")
		Equal(t, "bookmark", bookmark(t, store), 4)

		// The keys would hide a bookmark that is ignored, so count what comes.
		Must(t, app.Stop(t.Context()))
		app = Start(t, store, duly.Config{}, p)
		Equal(t, "events that came again from behind the bookmark", app.Status("Finish").ItemsHandled, 0)
	})
}

func TestLostAcknowledgementsRepeatAndLoseNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, random := NewStore(t), rand.New(rand.NewPCG(3, 4))
		Put(t, store, Many("j", 100)...)
		var lost, storedUnacknowledged atomic.Int64
		var sent List[dcb.AppendRequest]
		backend := &Faulty{Backend: store}
		backend.OnAppend = func(ctx context.Context, requests []dcb.AppendRequest, next AppendFunc) ([]dcb.Result, error) {
			// The key and the bookmark each hide the other's failure from the log, so
			// both are checked by themselves. Job n is at position n+1.
			at, done := bookmark(t, store), len(Stored[Done](t, store))
			if at != dcb.Position(done) {
				t.Errorf("the bookmark is at %d with %d jobs done", at, done)
			}
			for _, request := range requests {
				if len(request.Events) == 0 {
					continue
				}
				sent.Add(request)
				if request.Bookmark == nil || request.Bookmark.To <= at {
					t.Errorf("a reaction does not move the bookmark on from %d: %+v", at, request.Bookmark)
				}
			}
			switch random.IntN(3) {
			case 0:
				results, _ := next(ctx, requests...)
				storedUnacknowledged.Add(int64(len(results)))
				fallthrough
			case 1:
				lost.Add(1)
				return nil, dcb.ErrOutcomeUnknown
			}
			return next(ctx, requests...)
		}
		app := Start(t, backend, duly.Config{}, finishing(policy.FromTheBeginning, policy.Stall))
		Pass(time.Hour)
		done := Payloads[Done](t, store)
		Equal(t, "jobs done", len(done), 100)
		for i, job := range done {
			Equal(t, "job", string(job), fmt.Sprint("j", i))
		}
		Equal(t, "some writes were stored without an acknowledgement", storedUnacknowledged.Load() > 0, true)
		Equal(t, "some reactions were sent again", len(sent.All()) > 100, true)
		for _, request := range sent.All() {
			cause := dcb.CausedBy.ID(request.Events[0])
			Equal(t, "key of a reaction, at every try", request.Key, "policy:Finish@"+string(cause))
		}
		failures := Lifecycle[ops.Failed](app, "Finish")
		Equal(t, "failures reported", int64(len(failures)), lost.Load())
		for _, failed := range failures {
			Equal(t, "the failure is the store's", errors.Is(failed.Err, dcb.ErrOutcomeUnknown), true)
			Equal(t, "event blamed for the store's fault", failed.FailedAt, "")
		}
	})
}

func TestFromNowOnIsFixedBeforeTheFirstCommandAndForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, Added{Job: "history"})
		p := finishing(policy.FromNowOn, policy.Stall)
		Build(t, store, duly.Config{HoldNoLeases: true}, p).Raise(Added{Job: "before any start"})
		Put(t, store, Added{Job: "while down"})
		Start(t, store, duly.Config{}, p)
		Same(t, "done", Payloads[Done](t, store), "before any start", "while down")
	})
}

func TestAPoisonEventStallsOnlyItsPolicyUntilItIsSkipped(t *testing.T) {
	for _, poison := range []string{"panics", "mapping panics", "rejected"} {
		t.Run(poison, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := NewStore(t)
				events := Put(t, store, jobs("1", "2", poison, "4", "5")...).Events
				other := policy.New("Other", policy.Config{Start: policy.FromTheBeginning, OnRejection: policy.Stall},
					policy.On(func(dcb.Event[Added]) dcb.Command { return dcb.Raise(Noise{}) }))
				app := Start(t, store, duly.Config{}, finishing(policy.FromTheBeginning, policy.Stall), other)
				Same(t, "done", Payloads[Done](t, store), "1", "2")
				Equal(t, "reactions of the other policy", len(Stored[Noise](t, store)), 5)
				Equal(t, "event named to listeners", Lifecycle[ops.Failed](app, "Finish")[0].FailedAt, events[2].ID)

				// The operator is at another instance, which does not even have the policy.
				Pass(200 * time.Millisecond)
				remote := Build(t, store, duly.Config{})
				status := remote.Status("Finish")
				Equal(t, "stalled on", status.StalledOn, events[2].ID)
				Equal(t, "position", status.Position, 2)
				Equal(t, "state", status.State, ops.StateFailing)
				err := remote.Instruct(t.Context(), ops.Instruction{
					Action: ops.Skip, Processor: "Finish", Event: events[3].ID, By: "operator", Reason: "wrong",
				})
				Equal(t, "skipping another event is rejected", errors.Is(err, dcb.ErrRejected), true)

				remote.Tell(ops.Instruction{Action: ops.Skip, Processor: "Finish", Event: events[2].ID})
				Same(t, "done without waiting for the backoff", Payloads[Done](t, store), "1", "2", "4", "5")
				skipped := Lifecycle[ops.Skipped](app, "Finish")
				Equal(t, "the skip is reported as the operator's",
					len(skipped) == 1 && skipped[0].Event == events[2].ID && skipped[0].Rejection == nil, true)
			})
		})
	}
}

func TestAStalledPolicyFollowsItsBackoffAndNotTheTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		app := Start(t, store, duly.Config{}, finishing(policy.FromNowOn, policy.Stall))
		for range 1000 {
			Put(t, store, Added{Job: "rejected"})
			Pass(10 * time.Millisecond)
		}
		Equal(t, "attempts, at 0, 1, 3 and 7 seconds", app.Status("Finish").ItemsFailed, 4)
	})
}

func TestSkipTakesARejectionForAnAnswerButNoOtherFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		events := Put(t, store, jobs("1", "2", "rejected", "4", "panics", "6")...).Events
		app := Start(t, store, duly.Config{}, finishing(policy.FromTheBeginning, policy.Skip))
		Same(t, "done", Payloads[Done](t, store), "1", "2", "4")
		Equal(t, "skipped for", Lifecycle[ops.Skipped](app, "Finish")[0].Rejection.Error(), "not this one")
		Equal(t, "rejections reported", len(Lifecycle[ops.CommandRejected](app, "")), 1)
		Equal(t, "stalled on", app.Status("Finish").StalledOn, events[4].ID)
	})
}

// addedV2 is Added in a later build.
type addedV2 struct{ Name string }

func (addedV2) EventType() string { return "Added" }
func (addedV2) EventVersion() int { return 2 }

func (e *addedV2) Upcast(version int, data []byte) error {
	e.Name = fmt.Sprintf("v%d %s", version, data)
	return nil
}

func TestAnEventThatCannotBeDecodedStopsThePolicyUntilItIsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		newer := Put(t, store, Added{Job: "1"}, addedV2{}, Added{Job: "3"}).Events[1]
		p := finishing(policy.FromTheBeginning, policy.Skip)
		Must(t, Start(t, store, duly.Config{}, p).Stop(t.Context()))

		app := Start(t, store, duly.Config{}, p)
		status := app.Status("Finish")
		Equal(t, "state", status.State, ops.StateStopped)
		Equal(t, "stalled on", status.StalledOn, newer.ID)
		Equal(t, "the reason names the event", strings.Contains(status.StoppedBy.Reason, string(newer.ID)), true)
		app.Tell(ops.Instruction{Action: ops.Skip, Processor: "Finish", Event: newer.ID})
		Same(t, "done", Payloads[Done](t, store), "1", "3")
		Equal(t, "state", app.Status("Finish").State, ops.StateRunning)
	})
}

func TestRenamedGoTypesRepeatNothingAndSeeOldShapesUpcast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, Added{Job: "old"})
		Must(t, Start(t, store, duly.Config{}, finishing(policy.FromTheBeginning, policy.Stall)).Stop(t.Context()))
		Put(t, store, Added{Job: "unseen"})
		Start(t, store, duly.Config{}, policy.New("Finish", policy.Config{Start: policy.FromTheBeginning, OnRejection: policy.Stall},
			policy.On(func(e dcb.Event[addedV2]) dcb.Command { return dcb.Raise(Done(e.Data.Name)) })))
		Same(t, "done", Payloads[Done](t, store), "old", `v1 {"Job":"unseen"}`)
	})
}

func TestAReElectedLeaderResumesFromTheStoredBookmark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, reactions := NewStore(t), &List[string]{}
		config := policy.Config{Start: policy.FromNowOn, OnRejection: policy.Stall}
		p := policy.New("Finish", config, policy.On(func(e dcb.Event[Added]) dcb.Command {
			reactions.Add(e.Data.Job)
			return finish("empty")
		}))
		a, b := Start(t, store, duly.Config{Instance: "a"}, p), Start(t, store, duly.Config{Instance: "b"}, p)
		for _, input := range []struct {
			app *App
			job string
		}{{a, "by a"}, {b, "by b"}, {a, "by a again"}} {
			Equal(t, input.job+": leads", input.app.Status("Finish").Leader, true)
			input.app.Raise(Added{Job: input.job})
			input.app.Tell(ops.Instruction{Action: ops.HandOver, Processor: "Finish"})
			Pass(4 * time.Second)
		}
		Same(t, "reactions", reactions.All(), "by a", "by b", "by a again")
	})
}

func TestALeaderThatCannotReadItsBookmarkSaysSoAndRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broken atomic.Bool
		backend := &Faulty{Backend: NewStore(t), BeforeBookmarks: func() error {
			if broken.Load() {
				return errors.New("read error")
			}
			return nil
		}}
		app := Build(t, backend, duly.Config{}, finishing(policy.FromNowOn, policy.Stall))
		app.Raise(Added{Job: "a"})
		broken.Store(true)
		Must(t, app.Start(t.Context()))
		Pass(time.Second)
		status := app.Status("Finish")
		Equal(t, "state", status.State, ops.StateFailing)
		Equal(t, "failure", status.LastFailure.Error, `read bookmark "Finish": read error`)
		broken.Store(false)
		Pass(5 * time.Second)
		Same(t, "done", Payloads[Done](t, backend), "a")
	})
}

func TestTheBookmarkTrailsOtherEventsOnlySoFar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Start(t, store, duly.Config{}, finishing(policy.FromNowOn, policy.Stall)).Raise(Noise{})
		Pass(time.Hour)
		Equal(t, "bookmark", bookmark(t, store), 0)
		head := Put(t, store, slices.Repeat([]dcb.Payload{Noise{}}, 1500)...).Position
		Pass(time.Minute)
		Equal(t, "bookmark", bookmark(t, store), head)
	})
}
