package automation_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel"
)

func TestItemsAreHandledOnceInOrderAndInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		added := Many("j", 120)
		Put(t, store, added...)
		app := Start(t, store, duly.Config{}, Work(Finish))
		done := Stored[Done](t, store)
		Equal(t, "jobs done", len(done), 120)
		for i, event := range done {
			Equal(t, "job", string(event.Data), added[i].(Added).Job)
		}
		var sizes []int
		for _, processed := range Lifecycle[ops.Processed](app, "Work") {
			sizes = append(sizes, processed.Handled)
		}
		Same(t, "batch sizes", sizes, 50, 50, 20)
		bookmarks, err := store.Bookmarks(t.Context())
		Must(t, err)
		Equal(t, "bookmark", bookmarks["Work"], done[119].Position)
		Equal(t, "items handled", app.Status("Work").ItemsHandled, 120)
	})
}

func TestWithBatchSizeOneAnItemSeesWhatTheLastRaised(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, Added{Job: "a"}, Added{Job: "superseded"}, Added{Job: "c"})
		work := Work(Logged(calls, func(ctx context.Context, w *automation.Writer, item Item) error {
			_, err := w.Raise(ctx, Done("superseded"), item.Key("supersede"))
			return errors.Join(err, Finish(ctx, w, item))
		}))
		work.Pacing.BatchSize = 1
		Start(t, store, duly.Config{}, work)
		Same(t, "calls", calls.All(), "a", "c")
	})
}

func TestNoWorkStartsOnAListThatIsStillReplaying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, Added{Job: "old"})
		for range 2 {
			Put(t, store, slices.Repeat([]dcb.Payload{Deferred{Job: "other"}}, 10_000)...)
		}
		Put(t, store, Done("old"), Added{Job: "new"})
		Start(t, store, duly.Config{}, Work(Logged(calls, Finish)))
		Same(t, "calls", calls.All(), "new")
	})
}

// hookedList is a ready-made list with a hook after each answer.
type hookedList struct {
	*automation.QueueList[string, int]
	after func(*automation.Due[string, int])
}

func (l hookedList) Due(ctx context.Context, request automation.DueRequest) (automation.Due[string, int], error) {
	due, err := l.QueueList.Due(ctx, request)
	l.after(&due)
	return due, err
}

func TestAnAppendBetweenTheEmptyReadAndTheSleepWakesTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		var looked atomic.Bool
		work := automation.New("Work", hookedList{JobList(), func(*automation.Due[string, int]) {
			if !looked.Swap(true) {
				Put(t, store, Added{Job: "a"})
				time.Sleep(time.Millisecond) // the signal comes before the loop listens
			}
		}}, Finish)
		work.Pacing.IdlePollInterval = time.Hour
		Start(t, store, duly.Config{}, work)
		Pass(time.Millisecond)
		Same(t, "done", Payloads[Done](t, store), "a")
	})
}

func TestNoBatchStartsOnAnAnswerFromBeforeTheHead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, Added{Job: "a"})
		current := time.Now().Add(time.Minute)
		app := Start(t, store, duly.Config{}, automation.New("Work", hookedList{JobList(), func(due *automation.Due[string, int]) {
			if time.Now().Before(current) {
				due.Position--
			}
		}}, Finish))
		Pass(59 * time.Second)
		Same(t, "done", Payloads[Done](t, store))
		Equal(t, "state", app.Status("Work").State, ops.StateFailing)
		Pass(10 * time.Second)
		Same(t, "done", Payloads[Done](t, store), "a")
	})
}

func TestADueTimeWakesTheLoopAndAnIdleAppWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var appends atomic.Int32
		backend := &Faulty{Backend: NewStore(t), OnAppend: func(
			ctx context.Context, requests []dcb.AppendRequest, next AppendFunc,
		) ([]dcb.Result, error) {
			appends.Add(1)
			return next(ctx, requests...)
		}}
		work := Work(Finish)
		work.Pacing.IdlePollInterval = time.Hour
		due := time.Now().Add(90 * time.Minute)
		Start(t, backend, duly.Config{}, work).Raise(Added{Job: "a", Due: due})
		Pass(2 * time.Hour)
		Equal(t, "handled at the due time", Stored[Done](t, backend)[0].Time.Equal(due), true)
		appends.Store(0)
		Pass(48 * time.Hour)
		Equal(t, "appends while idle", appends.Load(), 0)
	})
}

func TestAnEventThatChangesAWaitingItemBringsItBackAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		app := Start(t, store, duly.Config{}, Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			if item.Value == 0 {
				return nil
			}
			return Finish(ctx, w, item)
		}))
		app.Raise(Added{Job: "a"})
		app.Raise(Deferred{Job: "a"})
		Same(t, "done", Payloads[Done](t, store), "a")
		Equal(t, "stuck items", app.Status("Work").ItemsStuck, 0)
	})
}

func TestWhatAHandlerRaisesJoinsTheItemsFlowUnderItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		app := Start(t, store, duly.Config{Instance: "here"}, Work(Finish))
		for _, flow := range []string{"first", "second"} {
			_, err := app.Execute(t.Context(), dcb.Raise(Added{Job: "a/1"}), dcb.WithCorrelationID(flow))
			Must(t, err)
			synctest.Wait()
		}
		added, done := Stored[Added](t, store), Stored[Done](t, store)
		Equal(t, "times done", len(done), 2)
		for i, flow := range []string{"first", "second"} {
			Equal(t, "key", done[i].Key, "done:a%2F1@"+string(added[i].ID))
			Same(t, "tags", done[i].Tags, "job:a/1", "x-actor:Work", "x-channel:automation", "x-command:Raise", "x-instance:here",
				dcb.CausedBy.Tag(added[i].ID), dcb.Correlation.Tag(flow))
		}
	})
}

// openJobs is a list of the user's own: by name, and only while a port allows.
type openJobs struct {
	*readmodel.Publishing[readmodel.Map[string, bool]]
	open func() bool
}

func (l openJobs) Due(ctx context.Context, request automation.DueRequest) (automation.Due[string, int], error) {
	jobs, err := l.StateAt(ctx, request.Position)
	return automation.Due[string, int]{Position: request.Position, Items: func(yield func(Item) bool) {
		for job := range jobs.All() {
			if !l.open() || !yield(Item{ID: job}) {
				return
			}
		}
	}}, err
}

func TestAListOfTheUsersOwnSetsTheOrderAndMayAskAPort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type jobs = readmodel.Map[string, bool]
		store, opens := NewStore(t), time.Now().Add(15*time.Second)
		list := openJobs{open: func() bool { return time.Now().After(opens) }, Publishing: readmodel.NewPublishing("Open", dcb.NewFold(
			dcb.On(func(j *jobs, e dcb.Event[Added]) { j.Set(e.Data.Job, true) }),
			dcb.On(func(j *jobs, e dcb.Event[Done]) { j.Delete(string(e.Data)) }),
		))}
		Start(t, store, duly.Config{}, automation.New("Work", list, Finish)).Raise(Added{Job: "b"}, Added{Job: "a"})
		Same(t, "done while closed", Payloads[Done](t, store))
		Pass(20 * time.Second)
		Same(t, "done at the next poll", Payloads[Done](t, store), "a", "b")
		done := Stored[Done](t, store)
		Equal(t, "the batch's flow", dcb.Correlation.ID(done[0]), dcb.Correlation.ID(done[1]))
	})
}

// gathering keeps a fact that comes before the item it belongs to.
type gathering struct {
	automation.Queue[string, int]
	noise int
}

func (g *gathering) Clone() gathering { return gathering{g.Queue.Clone(), g.noise} }

func TestAListMayGatherFactsBesideItsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		items := &List[Item]{}
		list := automation.NewTodoList("Gathered", dcb.NewFold(
			dcb.On(func(g *gathering, _ dcb.Event[Noise]) { g.noise++ }),
			dcb.On(func(g *gathering, e dcb.Event[Added]) { g.Add(e.Data.Job, g.noise) }),
		))
		store := NewStore(t)
		added := Put(t, store, Noise{}, Noise{}, Added{Job: "a"}).Events[2]
		Start(t, store, duly.Config{}, automation.New("Work", list, func(_ context.Context, _ *automation.Writer, item Item) error {
			items.Add(item)
			return nil
		}))
		Same(t, "items", items.All(), Item{ID: "a", Value: 2, Event: added.ID, Position: 3, AddedAt: added.Time})
	})
}

func TestPartitionsWorkInParallel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type queue = automation.Queue[string, int]
		var partitions []duly.Component
		for share, name := range []string{"A", "B"} {
			list := automation.NewTodoList("Jobs"+name, dcb.NewFold(
				dcb.On(func(q *queue, e dcb.Event[Added]) {
					if automation.Partition(e.Data.Job, 2) == share {
						q.Add(e.Data.Job, 0)
					}
				}),
				dcb.On(func(q *queue, e dcb.Event[Done]) { q.Remove(string(e.Data)) }),
			))
			partitions = append(
				partitions,
				automation.New("Work"+name, list, func(ctx context.Context, w *automation.Writer, item Item) error {
					time.Sleep(time.Second)
					return Finish(ctx, w, item)
				}),
			)
		}
		store := NewStore(t)
		Put(t, store, Many("j", 10)...)
		Start(t, store, duly.Config{}, partitions...)
		Pass(5 * time.Second)
		Equal(t, "jobs done in half the time", len(Stored[Done](t, store)), 10)
	})
}

func TestPartitionNeverChanges(t *testing.T) {
	Equal(t, "share", automation.Partition("a", 1000), 220) // FNV-1a of "a" is 3826002220
}

func TestOperatorsPageThroughDueAndDeferredItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, Added{Job: "later", Due: time.Now().Add(time.Hour)}, Added{Job: "a"}, Added{Job: "b"})
		app := Build(t, store, duly.Config{}, Work(Finish))
		list := func(request ops.ItemsRequest) (rows []string) {
			for request.Processor = "Work"; ; {
				page, err := app.Items(t.Context(), request)
				Must(t, err)
				for _, item := range page.Items {
					rows = append(rows, item.ID+" "+item.Status+" "+string(item.Value))
				}
				if request.Cursor = page.Next; page.Next == "" {
					return rows
				}
			}
		}
		Same(t, "all", list(ops.ItemsRequest{Limit: 2}), "a due 0", "b due 0", "later deferred 0")
		Same(t, "deferred", list(ops.ItemsRequest{Status: "deferred"}), "later deferred 0")
		for _, bad := range []ops.ItemsRequest{
			{Processor: "Work", Cursor: "x"}, {Processor: "Work", Status: "x"}, {Processor: "Work", Limit: 1001}, {Processor: "Jobs"},
		} {
			if _, err := app.Items(t.Context(), bad); !errors.Is(err, dcb.ErrInvalid) {
				t.Errorf("Items(%+v) = %v, want ErrInvalid", bad, err)
			}
		}
	})
}

func TestAnIDThatCannotMakeAKeyStallsTheListOnItsEvent(t *testing.T) {
	for _, id := range []string{"", "a\x00b", strings.Repeat("é", 200)} {
		synctest.Test(t, func(t *testing.T) {
			store := NewStore(t)
			bad := Put(t, store, Added{Job: id}, Added{Job: "b"}).Events[0]
			app := Start(t, store, duly.Config{}, Work(Finish))
			Equal(t, "stalled on", app.Status("Jobs").StalledOn, bad.ID)
			app.Tell(ops.Instruction{Action: ops.Skip, Processor: "Jobs", Event: bad.ID})
			Pass(5 * time.Second)
			Same(t, "done", Payloads[Done](t, store), "b")
		})
	}
}
