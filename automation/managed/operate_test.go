package managed_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func putRaw(t *testing.T, store dcb.Store, envelope dcb.Envelope, data string) dcb.EventID {
	t.Helper()
	results, err := store.Append(t.Context(), dcb.AppendRequest{Events: []dcb.Record{{Envelope: envelope, Data: []byte(data)}}})
	apptest.Must(t, err)
	return results[0].Events[0].ID
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("the error is %v, want %v with %q", err, kind, text)
	}
}

func TestABadEventStallsTheListUntilAnyInstanceSkipsIt(t *testing.T) {
	for kind, c := range map[string]struct{ data, want string }{
		"undecodable": {`{"Job":7}`, "cannot decode event"},
		"panicking":   {`{"Job":"bad","Note":"panic"}`, "panic: boom"},
		"an empty id": {`{}`, "empty id"},
		"a binary id": {`{"Job":"bad","Note":"binary"}`, "not valid UTF-8"},
	} {
		t.Run(kind, func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				var calls apptest.List[item]
				definition := translating(&calls, answer)
				definition.Collect = dcb.NewFold(dcb.On(func(c *managed.Collector[string], e dcb.Event[asked]) {
					switch c.Add(e.Data.Job, ""); e.Data.Note {
					case "panic":
						panic("boom")
					case "binary":
						c.Add("\xff", "")
					}
				}))
				holder := start(t, store, definition)
				standby := startWith(t, store, duly.Config{HoldNoLeases: true}, definition)
				bystander := apptest.Start(t, store, duly.Config{})
				holder.Raise(asked{Job: "before"})
				bad := putRaw(t, store, dcb.Envelope{Type: "Asked"}, c.data)
				holder.Raise(asked{Job: "after"})
				apptest.Pass(time.Hour)

				for _, app := range []*apptest.App{holder.App, standby.App, bystander} {
					statuses, err := app.Statuses(t.Context())
					apptest.Must(t, err)
					s := statuses[0]
					if len(statuses) != 1 || s.Name != name || s.Kind != ops.ManagedList || s.State != ops.StateFailing ||
						s.StalledOn != bad || !strings.Contains(s.LastFailure.Error, c.want) {
						t.Fatalf("the statuses are %+v", statuses)
					}
				}
				_, err := standby.list.Rows(t.Context(), managed.RowsRequest{})
				wantError(t, err, nil, string(bad))
				apptest.Same(t, "the calls", idsOf(&calls), "before")

				bystander.Tell(ops.Instruction{Action: ops.Skip, Processor: name, Event: bad})
				standby.shows("after completed, attempt 1 of 3", "before completed, attempt 1 of 3")
				apptest.Equal(t, "the state", holder.Status(name).State, ops.StateRunning)
				apptest.Equal(t, "the skipped event", apptest.Lifecycle[ops.Skipped](holder.App, name)[0].Event, bad)
				apptest.Equal(t, "the starts", len(apptest.Lifecycle[ops.Started](holder.App, name)), 1)
				apptest.Equal(t, "the standby's starts", len(apptest.Lifecycle[ops.Started](standby.App, name)), 0)
			})
		})
	}
}

func TestAnOutcomeOfANewerBuildStallsAndCannotBeSkipped(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := start(t, store, translating(new(apptest.List[item]), answer))
		newer := putRaw(
			t,
			store,
			dcb.Envelope{Stream: dcb.SystemStream, Type: "duly.ItemCompleted", Version: 2, Tags: []dcb.Tag{ops.Processor.Tag(name)}},
			`{}`,
		)
		apptest.Pass(0)
		err := app.Instruct(t.Context(), ops.Instruction{Action: ops.Skip, Processor: name, Event: newer, By: "me", Reason: "stuck"})
		wantError(t, err, dcb.ErrRejected, "deploy the build that wrote it")
	})
}

func TestAFailedLookUpIsNoEventsFaultAndRepeatsNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var (
			calls  apptest.List[item]
			broken atomic.Bool
		)
		faulty := &apptest.Faulty{Backend: store, AfterRead: func(request dcb.ReadRequest) error {
			if tags := request.Query[0].Tags; broken.Load() && len(tags) > 0 && strings.HasPrefix(string(tags[0]), "x-item:") {
				return errDown
			}
			return nil
		}}
		app := start(t, faulty, translating(&calls, answer))
		app.Raise(asked{Job: "a"})
		broken.Store(true)
		app.Raise(asked{Job: "a"}, asked{Job: "b"})
		if status := app.Status(name); status.State != ops.StateFailing || status.StalledOn != "" {
			t.Fatalf("the status is %+v", status)
		}
		broken.Store(false)
		apptest.Pass(time.Minute)
		apptest.Same(t, "the calls", idsOf(&calls), "a", "b")
	})
}

func TestARebuildMapsTheEventsAgainOnEveryInstance(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var version atomic.Int32
		definition := processing(new(apptest.List[item]), send)
		definition.Collect = dcb.NewFold(
			dcb.On(func(c *managed.Collector[string], e dcb.Event[asked]) { c.Add(e.Data.Job, fmt.Sprint(version.Load())) }),
		)
		holder, standby := start(t, store, definition), startWith(t, store, duly.Config{HoldNoLeases: true}, definition)
		holder.Raise(asked{Job: "a"})
		version.Store(1)
		apptest.Same(t, "the values", []string{holder.row("a").Value, standby.row("a").Value}, "0", "0")
		holder.order(ops.Rebuild)
		apptest.Same(t, "the rebuilt values", []string{holder.row("a").Value, standby.row("a").Value}, "1", "1")
	})
}

func TestOnlyAnAbandonedItemCanBeRetried(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		definition := translating(&calls, refuse)
		app := start(t, store, definition)
		retry := func(id string) error {
			return app.Instruct(t.Context(), ops.Instruction{Action: ops.Retry, Processor: name, Item: id, By: "me"})
		}
		app.Raise(asked{Job: "a"})
		wantError(t, retry("a"), dcb.ErrRejected, `item "a" of "Jobs" is failed`)
		wantError(t, retry("b"), dcb.ErrRejected, `has no item "b"`)

		// A tool that has only the store cannot check, so its retry does nothing.
		tool := apptest.Start(t, store, duly.Config{})
		apptest.Pass(time.Second)
		tool.Tell(ops.Instruction{Action: ops.Retry, Processor: name, Item: "a"})
		app.shows("a failed, attempt 1 of 3: down")
		apptest.Pass(time.Hour)
		tool.Tell(ops.Instruction{Action: ops.Retry, Processor: name, Item: "a"})
		apptest.Pass(time.Hour)
		app.shows("a abandoned, attempt 3 of 3: down")
		apptest.Equal(t, "the calls", len(calls.All()), 6)

		definition.Collect = dcb.NewFold(dcb.On(func(*managed.Collector[string], dcb.Event[asked]) {}))
		app.definition = definition
		app.restart()
		app.shows("a abandoned, attempt 3 of 3: down")
		wantError(t, retry("a"), dcb.ErrRejected, "restore that mapping")
	})
}

// mixed returns a list with three items of each status.
func mixed(t *testing.T, store duly.Backend) *instance {
	app := start(t, store, processing(new(apptest.List[item]), func(item item) (dcb.Command, error) {
		return map[string]func(managed.Item[string]) (dcb.Command, error){
			"pending": wait, "processing": send, "failed": breakDown, "completed": finish, "abandoned": breakDown,
		}[item.Value](item)
	}))
	for _, status := range []string{"abandoned", "completed", "pending", "processing", "failed"} {
		for i := range 3 {
			app.Raise(asked{fmt.Sprint(status, i), status})
		}
		if status == "abandoned" {
			apptest.Pass(time.Minute)
		}
	}
	return app
}

func TestRowsArePagedByStatus(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := mixed(t, store)
		all := allRows(t, app.list, "", 0)
		apptest.Equal(t, "the rows", len(all), 15)
		for limit := 1; limit <= 16; limit++ {
			sameRows(t, fmt.Sprintf("in pages of %d", limit), allRows(t, app.list, "", limit), all)
		}
		for i, status := range []managed.Status{managed.Pending, managed.Processing, managed.Failed, managed.Completed, managed.Abandoned} {
			for _, limit := range []int{1, 2, 3} {
				sameRows(t, "by status", allRows(t, app.list, status, limit), all[3*i:3*i+3])
			}
			apptest.Equal(t, "the status", all[3*i].Status, status)
		}
		for text, request := range map[string]managed.RowsRequest{
			`use one of ["pending"`: {Status: "Pending"}, "1 to 1000 rows": {Limit: 1001}, "not -1": {Limit: -1},
			`cursor "7"`: {Cursor: "7"}, `cursor "1.0"`: {Cursor: "1.0"}, `cursor "1.2x"`: {Cursor: "1.2x"},
		} {
			_, err := app.list.Rows(t.Context(), request)
			wantError(t, err, dcb.ErrInvalid, text)
		}
	})
}

func TestARowThatClosesBetweenPagesIsNotListedAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := mixed(t, store)
		first, err := app.list.Rows(t.Context(), managed.RowsRequest{Limit: 1})
		apptest.Must(t, err)
		app.Raise(done{first.Rows[0].ID})
		rest, err := app.list.Rows(t.Context(), managed.RowsRequest{Cursor: first.Next})
		apptest.Must(t, err)
		apptest.Equal(t, "the rows after the first", len(rest.Rows), 14)
	})
}

func TestOperatorsSeeTheRows(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := mixed(t, store)
		apptest.Pass(backoff)
		page, err := app.Items(t.Context(), ops.ItemsRequest{Processor: name, Status: "failed", Limit: 1})
		apptest.Must(t, err)
		now, row := time.Now().UTC(), app.row("failed0")
		want := []ops.Item{{
			ID: "failed0", Status: "failed", Value: []byte(`"failed"`), Event: row.Event, CorrelationID: row.CorrelationID,
			AddedAt: now.Add(-backoff), ProcessedAt: now, DueAt: now.Add(2 * backoff), Attempts: 2, MaxAttempts: 3, LastError: "down",
		}}
		if diff := cmp.Diff(want, page.Items); diff != "" || page.Next == "" {
			t.Errorf("next page %q, items (-want +got):\n%s", page.Next, diff)
		}
		status := app.Status(name)
		apptest.Equal(t, "the backlog", status.Backlog, 9)
		apptest.Equal(t, "the wait of the oldest due item", now.Sub(status.BacklogSince), backoff)
	})
}
