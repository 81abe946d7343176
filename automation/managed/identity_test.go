package managed_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func TestTheFirstToNameAnIDWinsForEver(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		definition := processing(&calls, func(item item) (dcb.Command, error) {
			byID := map[string]func(managed.Item[string]) (dcb.Command, error){"open": send, "completed": finish, "abandoned": breakDown}
			return byID[item.ID](item)
		})
		definition.MaxAttempts = 1
		app := start(t, store, definition)
		for _, note := range []string{"first", "second", "after a restart", "after a rebuild"} {
			app.Raise(asked{"open", note}, asked{"completed", note})
			app.Raise(asked{"abandoned", note})
			app.shows("open processing, attempt 1 of 1", "abandoned abandoned, attempt 1 of 1: down", "completed completed, attempt 1 of 1")
			switch note {
			case "second":
				app.restart()
			case "after a restart":
				app.order(ops.Rebuild)
			}
		}
		apptest.Same(t, "the calls", idsOf(&calls), "open", "completed", "abandoned")
		for _, row := range allRows(t, app.list, "", 0) {
			apptest.Equal(t, "the value of "+row.ID, row.Value, "first")
		}
	})
}

func TestAResolvedItemIsNeverProcessed(t *testing.T) {
	for when, commits := range map[string][][]dcb.Payload{
		"long before its collect": {{done{"a"}}, {done{"a"}}, {asked{"a", "first"}}, {asked{"a", "second"}}},
		"just before":             {{done{"a"}, asked{"a", "first"}, asked{"a", "second"}}},
		"with it":                 {{asked{"a", "first"}, done{"a"}}, {done{"a"}, asked{"a", "second"}}},
	} {
		t.Run(when, func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				var calls apptest.List[item]
				app := start(t, store, processing(&calls, send))
				for _, events := range commits {
					apptest.Put(t, store, events...)
					apptest.Pass(time.Second)
					app.restart()
				}
				app.shows("a completed")
				apptest.Equal(t, "the value", app.row("a").Value, "first")
				apptest.Same(t, "the calls", idsOf(&calls))
			})
		})
	}
}

func TestAnIDThatIsOnlyResolvedHasNoRow(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := start(t, store, processing(new(apptest.List[item]), send))
		app.Raise(done{"recorded"})
		app.order(ops.Stop)
		app.Raise(done{"unrecorded"}, done{""})
		app.shows()
		for _, id := range []string{"recorded", "unrecorded", "unknown", "", "\xff"} {
			if _, found, err := app.list.Row(t.Context(), id); found || err != nil {
				t.Errorf("row %q: found %v, error %v", id, found, err)
			}
		}
	})
}

func TestAResolveCompletesAnItemOfAnyStatus(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := start(t, store, processing(new(apptest.List[item]), func(item item) (dcb.Command, error) {
			return map[string]func(managed.Item[string]) (dcb.Command, error){"w": wait, "s": send, "f": breakDown}[item.Value](item)
		}))
		app.Raise(asked{"abandoned", "f"})
		apptest.Pass(time.Minute)
		app.Raise(asked{"pending", "w"}, asked{"processing", "s"}, asked{"failed", "f"})
		app.order(ops.Stop)
		app.Raise(done{"pending"}, done{"processing"}, done{"failed"}, done{"abandoned"})
		app.shows(
			"pending completed",
			"processing completed, attempt 1 of 3",
			"failed completed, attempt 1 of 3",
			"abandoned completed, attempt 3 of 3",
		)
		unrecorded := allRows(t, app.list, managed.Completed, 0)

		app.order(ops.Restart)
		app.shows(
			"abandoned completed, attempt 3 of 3",
			"failed completed, attempt 1 of 3",
			"processing completed, attempt 1 of 3",
			"pending completed",
		)
		for _, row := range unrecorded {
			sameRows(t, "once they are recorded", []managed.Row[string]{app.row(row.ID)}, []managed.Row[string]{row})
		}
		apptest.Equal(t, "the abandoned rows", len(allRows(t, app.list, managed.Abandoned, 0)), 0)
	})
}

func TestAResolveDuringProcessKeepsTheCommandFromRunning(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		app := start(t, store, processing(new(apptest.List[item]), func(item item) (dcb.Command, error) {
			apptest.Put(t, store, done{item.ID})
			if item.ID == "fails" {
				return nil, errDown
			}
			return send(item)
		}))
		app.Raise(asked{Job: "a"})
		app.Raise(asked{Job: "fails"})
		apptest.Pass(time.Hour)
		app.shows("fails completed, attempt 1 of 3", "a completed")
		apptest.Same(t, "the commands", apptest.Payloads[sent](t, store))
	})
}

func TestAnEventThatSlipsInBeforeAnOutcomeIsNotLost(t *testing.T) {
	for _, c := range []struct {
		first, slipped dcb.Payload
		before, want   string
	}{
		{asked{Job: "a"}, done{"a"}, "duly.ItemAbandoned", "a completed, attempt 1 of 1"},
		{done{"a"}, asked{Job: "a"}, "duly.ItemResolvedEarly", "a completed"},
	} {
		t.Run(c.before, func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				faulty := &apptest.Faulty{Backend: store, OnAppend: func(
					ctx context.Context, requests []dcb.AppendRequest, next apptest.AppendFunc,
				) ([]dcb.Result, error) {
					if carries(requests, c.before) {
						apptest.Put(t, store, c.slipped)
					}
					return next(ctx, requests...)
				}}
				definition := processing(new(apptest.List[item]), breakDown)
				definition.MaxAttempts = 1
				app := start(t, faulty, definition)
				app.Raise(c.first)
				app.shows(c.want)
			})
		})
	}
}

func TestAnIDMayBeAnyText(t *testing.T) {
	long := strings.Repeat("x", 300_000)
	ids := []string{
		"a",
		"A",
		"a ",
		"a:",
		"a/1",
		"a@b",
		"#",
		"%61",
		"nul\x00",
		"line\n",
		"'; DROP TABLE events; --",
		"Ünïcödé 🏠",
		strings.Repeat("é", 40),
		long,
		long + "y",
	}
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		definition := translating(&calls, func(context.Context, item) (string, error) {
			if len(calls.All()) <= len(ids) {
				return "", errDown
			}
			return "", nil
		})
		definition.MaxAttempts = 1
		app := start(t, store, definition)
		for _, id := range ids {
			app.Raise(asked{Job: id})
		}
		for _, id := range ids {
			app.retry(id)
			app.Raise(asked{Job: id})
		}
		rows, keys := allRows(t, app.list, managed.Completed, 0), map[string]bool{}
		apptest.Equal(t, "the completed rows", len(rows), len(ids))
		apptest.Equal(t, "the calls", len(calls.All()), 2*len(ids))
		for i, id := range ids {
			key := calls.All()[i].Key.String()
			if rows[len(ids)-1-i].ID != id || key == "" || len(key) > 255 || keys[key] {
				t.Errorf("item %.40q has row %.40q and key %q", id, rows[len(ids)-1-i].ID, key)
			}
			keys[key] = true
		}
	})
}

func TestTwoListsKeepTheSameIDApart(t *testing.T) {
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		app := apptest.Start(t, store, duly.Config{}, managed.New("A", translating(&calls, answer)))
		app.Raise(asked{Job: "B:c"})
		other := apptest.Start(t, store, duly.Config{}, managed.New("A:B", translating(&calls, answer)))
		other.Raise(asked{Job: "c"})
		apptest.Same(t, "the calls", idsOf(&calls), "B:c", "c", "c")
		if all := calls.All(); all[1].Key == all[2].Key {
			t.Errorf("both lists use the key %s", all[1].Key)
		}
	})
}

func TestAnyHistoryGivesTheSameRowsAfterARestartAndARebuild(t *testing.T) {
	for seed := range uint64(4) {
		inBubble(t, func(t *testing.T, store *apptest.Store) {
			random := rand.New(rand.NewPCG(seed, 0))
			var calls apptest.List[item]
			definition := processing(&calls, func(item item) (dcb.Command, error) {
				return []func(managed.Item[string]) (dcb.Command, error){send, breakDown, breakDown, finish, wait}[len(calls.All())%5](item)
			})
			definition.MaxAttempts = 2
			app := start(t, store, definition)
			firstNote, resolved := map[string]string{}, map[string]bool{}
			for step := range 150 {
				switch id := fmt.Sprint("job", random.IntN(25)); random.IntN(12) {
				case 0:
					app.Raise(done{id})
					resolved[id] = true
				case 1, 2:
					apptest.Pass(timeout)
				case 3:
					app.order([]ops.Action{ops.Stop, ops.Restart, ops.Restart, ops.Sweep}[random.IntN(4)])
				case 4, 5:
					if rows := allRows(t, app.list, managed.Abandoned, 0); len(rows) > 0 {
						app.retry(rows[random.IntN(len(rows))].ID)
					}
				default:
					app.Raise(asked{id, fmt.Sprint(step)})
					if firstNote[id] == "" {
						firstNote[id] = fmt.Sprint(step)
					}
				}
			}
			app.order(ops.Stop)
			rows := allRows(t, app.list, "", 3)
			apptest.Equal(t, "the number of rows", len(rows), len(firstNote))
			for _, row := range rows {
				if row.Value != firstNote[row.ID] || resolved[row.ID] && row.Status != managed.Completed {
					t.Errorf("seed %d: %s is %s with value %s", seed, row.ID, row, row.Value)
				}
			}
			app.order(ops.Rebuild)
			sameRows(t, "after a rebuild", allRows(t, app.list, "", 0), rows)
			app.restart()
			sameRows(t, "after a restart", allRows(t, app.list, "", 7), rows)
		})
	}
}
