package policy_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/policy"
)

var countDone = dcb.NewFold(dcb.On(func(count *int, _ dcb.Event[Done]) { *count++ }))

// follow raises, does nothing or rejects, by what happened to another job.
type follow struct{ job, other string }

func (c follow) Execute(ctx context.Context, d *dcb.Decision) error {
	count, err := countDone.Load(ctx, d, Job.Tag(c.other))
	switch {
	case err != nil:
		return err
	case count%3 == 1 && c.job < c.other:
		return dcb.Reject("not now")
	case count%3 != 2 || c.job == c.other:
		d.Raise(Done(c.job))
	}
	return nil
}

func TestReactingTogetherStoresWhatOneAtATimeWould(t *testing.T) {
	for _, boundaries := range []int{1, 3, 20, 200} {
		t.Run(fmt.Sprint(boundaries, " boundaries"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(5, uint64(boundaries)))
				commands := map[string]dcb.Command{}
				events := Many("e", 400)
				oneByOne := Build(t, NewStore(t), duly.Config{})
				for _, event := range events {
					if random.IntN(5) > 0 {
						command := follow{fmt.Sprint(random.IntN(boundaries)), fmt.Sprint(random.IntN(boundaries))}
						commands[event.(Added).Job] = command
						_, _ = oneByOne.Execute(t.Context(), command) // a rejection is an outcome too
					}
				}
				store := NewStore(t)
				Put(t, store, events...)
				Start(t, store, duly.Config{}, policy.New("Finish", policy.Config{Start: policy.FromTheBeginning, OnRejection: policy.Skip},
					policy.On(func(e dcb.Event[Added]) dcb.Command { return commands[e.Data.Job] })))
				Same(t, "done", Payloads[Done](t, store), Payloads[Done](t, oneByOne)...)
				Equal(t, "bookmark", bookmark(t, store), 400)
			})
		})
	}
}

func TestReactionsOnSeparateBoundariesShareCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var commits atomic.Int32
		store := NewStore(t)
		Put(t, store, Many("j", 1000)...)
		backend := &Faulty{Backend: store}
		backend.OnAppend = func(ctx context.Context, requests []dcb.AppendRequest, next AppendFunc) ([]dcb.Result, error) {
			commits.Add(1)
			return next(ctx, requests...)
		}
		Start(t, backend, duly.Config{}, policy.New("Finish", policy.Config{Start: policy.FromTheBeginning, OnRejection: policy.Stall},
			policy.On(func(e dcb.Event[Added]) dcb.Command { return follow{e.Data.Job, e.Data.Job} })))
		Equal(t, "jobs done", len(Stored[Done](t, store)), 1000)
		if commits.Load() > 20 {
			t.Errorf("1,000 reactions took %d commits", commits.Load())
		}
	})
}

func TestAConflictBehindAnEventThatPassesIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, jobs("passes", "a")...)
		var race sync.Once
		backend := &Faulty{Backend: store}
		backend.OnAppend = func(ctx context.Context, requests []dcb.AppendRequest, next AppendFunc) ([]dcb.Result, error) {
			if requests[0].Condition != nil {
				race.Do(func() { Put(t, store, Done("a")) })
			}
			return next(ctx, requests...)
		}
		config := policy.Config{Start: policy.FromTheBeginning, OnRejection: policy.Stall}
		app := Start(t, backend, duly.Config{}, policy.New("Finish", config,
			policy.On(func(e dcb.Event[Added]) dcb.Command {
				if e.Data.Job == "passes" {
					return nil
				}
				return follow{e.Data.Job, e.Data.Job}
			})))
		Same(t, "failures", Lifecycle[ops.Failed](app, "Finish"))
		Same(t, "done", Payloads[Done](t, store), "a", "a")
	})
}

func TestAClosedStoreIsNoEventsFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, jobs("a")...)
		backend := &Faulty{Backend: store}
		backend.OnAppend = func(ctx context.Context, requests []dcb.AppendRequest, next AppendFunc) ([]dcb.Result, error) {
			if len(requests[0].Events) > 0 {
				return nil, dcb.ErrClosed
			}
			return next(ctx, requests...)
		}
		status := Start(t, backend, duly.Config{}, finishing(policy.FromTheBeginning, policy.Stall)).Status("Finish")
		Equal(t, "state", status.State, ops.StateFailing)
		Equal(t, "event offered for skipping", status.StalledOn, "")
	})
}
