package readmodel_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel"
)

type positions = readmodel.Map[dcb.Position, string]

// newJobs returns the read model "Jobs", which calls hook before each event.
func newJobs(hook func(job string)) *readmodel.Publishing[positions] {
	return readmodel.NewPublishing("Jobs", dcb.NewFold(dcb.On(func(m *positions, e dcb.Event[Added]) {
		if hook != nil {
			hook(e.Data.Job)
		}
		m.Update(e.Position, func(job *string) { *job += e.Data.Job })
	})))
}

func names(m positions) (jobs []string) {
	for _, job := range m.All() {
		jobs = append(jobs, job)
	}
	return jobs
}

func TestAPublishedStateNeverChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := newJobs(nil)
		app := Start(t, NewStore(t), duly.Config{}, model)
		app.Raise(Added{Job: "a"})
		held, _ := model.State()
		app.Raise(Added{Job: "b"}, Noise{})
		Same(t, "held state", names(held), "a")
		state, position := model.State()
		Same(t, "new state", names(state), "a", "b")
		Equal(t, "position, past an event of another type", position, 3)
		Equal(t, "lag", app.Status("Jobs").Lag, 0)
	})
}

func TestEachEventIsAppliedOnceInOrderWhileAppendingAndRestarting(t *testing.T) {
	store := NewStore(t)
	Put(t, store, Many("old", 10_000)...)
	type trail struct {
		last  dcb.Position
		count int
	}
	model := readmodel.NewPublishing("Trail", dcb.NewFold(dcb.On(func(s *trail, e dcb.Event[Added]) {
		if e.Position != s.last+1 {
			t.Errorf("position %d came after %d", e.Position, s.last)
		}
		s.last, s.count = e.Position, s.count+1
	})))
	model.BatchSize = 7
	for range 3 {
		app := Build(t, store, duly.Config{}, model)
		Must(t, app.Start(t.Context()))
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				for range 25 {
					result, err := app.Execute(t.Context(), dcb.Raise(Added{}))
					if state, position := model.State(); err != nil || state.last != position {
						t.Errorf("state %+v was published with position %d (%v)", state, position, err)
					}
					if result.Position%10 == 0 {
						if state, err := model.StateAt(t.Context(), result.Position); err != nil || state.last < result.Position {
							t.Errorf("StateAt(%d) = %+v, %v", result.Position, state, err)
						}
					}
				}
			})
		}
		writers.Wait()
		Must(t, app.Stop(t.Context()))
	}
	state, err := model.Latest(t.Context())
	Must(t, err)
	Equal(t, "events applied", state.count, 10_300)
}

func TestAWaitEndsWhenItsOwnModelGetsThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, gate := NewStore(t), make(chan struct{})
		slow := newJobs(func(string) { <-gate })
		quick := readmodel.NewPublishing("Count", dcb.NewFold(dcb.On(func(n *int, _ dcb.Event[Added]) { *n++ })))
		head := Put(t, store, Added{Job: "a"}, Noise{}, Noise{}).Position
		Start(t, store, duly.Config{}, slow, quick)
		count, err := quick.StateAt(t.Context(), head)
		Must(t, err)
		Equal(t, "count", count, 1)

		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = slow.StateAt(impatient, head)
		Equal(t, "the wait meets its deadline", errors.Is(err, context.DeadlineExceeded), true)

		ended := &List[int]{}
		go func() {
			state, _ := slow.StateAt(t.Context(), head+1)
			ended.Add(state.Len())
		}()
		close(gate)
		synctest.Wait()
		Same(t, "waits ended before the position exists", ended.All())
		Put(t, store, Noise{})
		synctest.Wait()
		Same(t, "waits ended", ended.All(), 1)
	})
}

func TestAFailedBatchPublishesNothingAndIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts atomic.Int32
		repaired := time.Now().Add(time.Minute)
		model := newJobs(func(job string) {
			if job == "bad" && time.Now().Before(repaired) {
				attempts.Add(1)
				panic("boom")
			}
		})
		store := NewStore(t)
		app := Start(t, store, duly.Config{}, model)
		app.Raise(Added{Job: "a"})
		batch := Put(t, store, Added{Job: "b"}, Added{Job: "bad"})
		synctest.Wait()
		state, position := model.State()
		Same(t, "state", names(state), "a")
		Equal(t, "position", position, 1)
		Equal(t, "stalled on", app.Status("Jobs").StalledOn, batch.Events[1].ID)
		for range 100 {
			_, err := model.StateAt(t.Context(), batch.Position)
			if err == nil || !strings.Contains(err.Error(), string(batch.Events[1].ID)) {
				t.Fatalf("the wait ended with %v, want the failure and its event", err)
			}
		}
		Equal(t, "attempts, whatever the readers do", attempts.Load(), 1)

		Pass(3 * time.Minute)
		state, _ = model.State()
		Same(t, "state", names(state), "a", "b", "bad")
		Equal(t, "state", app.Status("Jobs").State, ops.StateRunning)
	})
}

type addedV2 struct{ Job string }

func (addedV2) EventType() string { return "Added" }
func (addedV2) EventVersion() int { return 2 }

func (e *addedV2) Upcast(int, []byte) error {
	e.Job = "upcast"
	return nil
}

func TestAnOldShapeIsUpcastAndANewerOneFailsUntilSkippedForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, old := NewStore(t), newJobs(nil)
		events := Put(t, store, Added{Job: "a"}, addedV2{Job: "b"}).Events
		upgraded := readmodel.NewPublishing("Upgraded", dcb.NewFold(dcb.On(func(s *string, e dcb.Event[addedV2]) {
			*s += e.Data.Job + " "
		})))
		app := Start(t, store, duly.Config{}, old, upgraded)
		text, _ := upgraded.State()
		Equal(t, "upgraded state", text, "upcast b ")
		_, err := old.Latest(t.Context())
		if failure, ok := errors.AsType[*dcb.DecodeError](err); !ok || failure.Event.ID != events[1].ID {
			t.Fatalf("the old build read a newer event: %v", err)
		}

		app.Tell(ops.Instruction{Action: ops.Skip, Processor: "Jobs", Event: events[1].ID})
		Equal(t, "reported skip", Lifecycle[ops.Skipped](app, "Jobs")[0].Event, events[1].ID)
		Must(t, app.Stop(t.Context()))
		Build(t, store, duly.Config{}, old)
		state, err := old.StateAt(t.Context(), 2)
		Must(t, err)
		Same(t, "state after a restart", names(state), "a")
	})
}

func TestAStoppedModelSaysSoAndARebuildFoldsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		applied := &List[string]{}
		model := newJobs(func(job string) { applied.Add(job) })
		app := Start(t, NewStore(t), duly.Config{}, model)
		app.Raise(Added{Job: "a"})
		app.Tell(ops.Instruction{Action: ops.Stop, Processor: "Jobs"})
		app.Raise(Added{Job: "b"})
		if _, err := model.Latest(t.Context()); err == nil || !strings.Contains(err.Error(), `stopped by "operator"`) {
			t.Fatalf("a wait on a stopped model ended with %v", err)
		}
		app.Tell(ops.Instruction{Action: ops.Restart, Processor: "Jobs"})
		app.Tell(ops.Instruction{Action: ops.Rebuild, Processor: "Jobs"})
		Same(t, "applied", applied.All(), "a", "b", "a", "b")
		state, _ := model.State()
		Same(t, "state", names(state), "a", "b")
	})
}

func TestAModelThatWasNotAddedSaysSo(t *testing.T) {
	if _, err := newJobs(nil).Latest(t.Context()); err == nil || !strings.Contains(err.Error(), "Builder.Add") {
		t.Errorf("Latest = %v", err)
	}
}

func TestAMapAndItsClonesAreIndependent(t *testing.T) {
	var original readmodel.Map[int, int]
	for i := range 1000 {
		original.Set(i, i)
	}
	var cloners sync.WaitGroup
	for range 4 {
		cloners.Go(func() {
			clone := original.Clone()
			clone.Delete(998)
			clone.Update(999, func(v *int) { *v = -*v })
			var tail []int
			for _, value := range clone.From(997) {
				tail = append(tail, value)
			}
			if !slices.Equal(tail, []int{997, -999}) {
				t.Errorf("the clone ends with %v", tail)
			}
		})
	}
	cloners.Wait()
	last, _ := original.Get(999)
	Equal(t, "last value", last, 999)
	Equal(t, "length", original.Len(), 1000)
	if allocations := testing.AllocsPerRun(10, func() { original.Clone() }); allocations > 3 {
		t.Errorf("a clone made %v allocations", allocations)
	}
}
