package managed_test

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func TestDeployingOverAHundredThousandOldEventsCallsForNone(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		old := make([]dcb.Record, 100_000)
		for i := range old {
			old[i] = dcb.Record{Envelope: dcb.Envelope{Type: "Asked"}, Data: []byte(`{"Job":"` + strconv.Itoa(i) + `"}`)}
		}
		for events := range slices.Chunk(old, dcb.MaxAppendEvents) {
			_, err := store.Append(t.Context(), dcb.AppendRequest{Events: events})
			apptest.Must(t, err)
		}
		var (
			calls apptest.List[item]
			reads atomic.Int64
		)
		counted := &apptest.Faulty{Backend: store, AfterRead: func(dcb.ReadRequest) error { reads.Add(1); return nil }}
		app := start(t, counted, translating(&calls, answer))
		if reads.Load() > 50 {
			t.Errorf("starting took %d reads, so the old events were paged through", reads.Load())
		}
		app.Raise(asked{Job: "new"})
		app.order(ops.Rebuild)
		app.restart()
		apptest.Pass(2 * heartbeat)
		apptest.Same(t, "the calls", idsOf(&calls), "new")
		app.shows("new completed, attempt 1 of 3")
	})
}

func TestTheFirstDeploymentDecidesOnBackfill(t *testing.T) {
	for backfill, want := range map[bool][]string{true: {"old", "new"}, false: {"new"}} {
		inBubble(t, func(t *testing.T, store *apptest.Store) {
			apptest.Put(t, store, asked{Job: "old"}, asked{Job: "over"}, done{"over"})
			var calls apptest.List[item]
			definition := processing(&calls, finish)
			definition.Backfill = backfill
			list := managed.New(name, definition)
			first := apptest.Build(t, store, duly.Config{}, list)
			apptest.Equal(t, "the rows before the start", len(allRows(t, list, "", 0)), 0)
			apptest.Must(t, first.Start(t.Context()))
			apptest.Pass(0)
			apptest.Equal(t, "the calls at the start", len(calls.All()), len(want)-1)
			apptest.Must(t, first.Stop(t.Context()))

			definition.Backfill = !backfill
			start(t, store, definition).Raise(asked{Job: "new"})
			apptest.Same(t, "the calls", idsOf(&calls), want...)
		})
	}
}

func TestTheStartIsFixedBeforeTheFirstCommandOfAnAppThatIsNotStarted(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		apptest.Put(t, store, asked{Job: "old"})
		var calls apptest.List[item]
		list := managed.New(name, translating(&calls, answer))
		apptest.Build(t, store, duly.Config{}, list).Raise(asked{Job: "first"})
		apptest.Same(t, "the rows", summaries(allRows(t, list, "", 0)), "first pending")
		start(t, store, translating(&calls, answer))
		apptest.Same(t, "the calls", idsOf(&calls), "first")
	})
}

func TestAnInstanceThatCannotWriteLearnsTheStartFromAnother(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		apptest.Put(t, store, asked{Job: "old"})
		cutOff := &apptest.Faulty{Backend: store, OnAppend: func(
			context.Context, []dcb.AppendRequest, apptest.AppendFunc,
		) ([]dcb.Result, error) {
			return nil, dcb.ErrUnavailable
		}}
		definition := processing(new(apptest.List[item]), send)
		reader := startWith(t, cutOff, duly.Config{HoldNoLeases: true}, definition)
		apptest.Equal(t, "the rows before the start", len(allRows(t, reader.list, "", 0)), 0)
		definition.Backfill = true
		start(t, store, definition)
		reader.shows("old processing, attempt 1 of 3")
	})
}

func TestRowsSurviveACopyOfTheEventsAlone(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		apptest.Put(t, store, asked{Job: "old"})
		var calls apptest.List[item]
		definition := translating(&calls, func(ctx context.Context, item item) (string, error) {
			if item.Value == "fails" {
				return refuse(ctx, item)
			}
			return answer(ctx, item)
		})
		app := start(t, store, definition)
		app.Raise(asked{"completed", "works"})
		apptest.Put(t, store, asked{"abandoned", "fails"})
		apptest.Pass(time.Hour)
		app.Raise(asked{"failed", "fails"})
		rows, before := allRows(t, app.list, "", 0), len(calls.All())

		renumbered := apptest.NewStore(t)
		apptest.Put(t, renumbered, apptest.Noise{})
		_, err := renumbered.Append(t.Context(), dcb.AppendRequest{Events: readAll(t, store, dcb.All())})
		apptest.Must(t, err)
		copied := start(t, renumbered, definition)
		copied.Raise(asked{Job: "completed"})
		sameRows(t, "in the copy", allRows(t, copied.list, "", 0), rows)
		apptest.Equal(t, "the calls", len(calls.All()), before)
	})
}

func TestAnIdleListWritesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var appends atomic.Int64
		counted := &apptest.Faulty{Backend: store, OnAppend: func(
			ctx context.Context, requests []dcb.AppendRequest, next apptest.AppendFunc,
		) ([]dcb.Result, error) {
			appends.Add(1)
			return next(ctx, requests...)
		}}
		app := start(t, counted, translating(new(apptest.List[item]), answer))
		app.Raise(asked{Job: "a"})
		before := appends.Load()
		app.restart()
		app.shows("a completed, attempt 1 of 3")
		apptest.Pass(48 * heartbeat)
		apptest.Equal(t, "the appends", appends.Load(), before)
	})
}
