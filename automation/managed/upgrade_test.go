package managed_test

import (
	"context"
	"testing"
	"time"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

// reminded collects a job in the builds that have a handler for it.
type reminded struct{ Job string }

func (reminded) EventType() string { return "Reminded" }

// collectBoth takes the asked events that have the given note, and all reminders.
func collectBoth(note string) *dcb.Fold[managed.Collector[string]] {
	return dcb.NewFold(
		dcb.On(func(c *managed.Collector[string], e dcb.Event[asked]) {
			if e.Data.Note == note {
				c.Add(e.Data.Job, note)
			}
		}),
		dcb.On(func(c *managed.Collector[string], e dcb.Event[reminded]) { c.Add(e.Data.Job, "") }),
	)
}

func (i *instance) upgrade(definition managed.Definition[string]) {
	i.t.Helper()
	i.definition = definition
	i.restart()
}

func TestUpgradeCollectsANewTypeFromThenOn(t *testing.T) {
	for backfill, want := range map[bool][]string{false: {"a", "new", "rolled back"}, true: {"a", "old", "new", "rolled back"}} {
		inBubble(t, func(t *testing.T, store *apptest.Store) {
			var calls apptest.List[item]
			first := translating(&calls, answer)
			first.Backfill = backfill
			second := first
			second.Collect = collectBoth("")

			app := start(t, store, first)
			app.Raise(reminded{"old"}, asked{Job: "a"})
			app.upgrade(second)
			app.Raise(reminded{"new"})
			app.upgrade(first)
			app.Raise(reminded{"rolled back"})
			app.upgrade(second)
			app.order(ops.Rebuild)
			head := headOf(t, store)
			app.restart()
			apptest.Same(t, "the calls", idsOf(&calls), want...)
			apptest.Equal(t, "the rows", len(allRows(t, app.list, "", 0)), len(want))
			apptest.Equal(t, "the head after another start", headOf(t, store), head)
		})
	}
}

func TestUpgradeThatCollectsAnIDFromAnotherEventKeepsItsWorkAndItsKey(t *testing.T) {
	for _, order := range []string{"before the attempts", "after the attempts"} {
		t.Run(order, func(t *testing.T) {
			inBubble(t, func(t *testing.T, store *apptest.Store) {
				var calls apptest.List[item]
				definition := translating(&calls, func(ctx context.Context, item item) (string, error) {
					if item.ID == "open" && item.Attempt == 1 {
						return refuse(ctx, item)
					}
					return answer(ctx, item)
				})
				definition.Collect = collectBoth("first")
				app := start(t, store, definition)
				if order == "before the attempts" {
					app.Raise(asked{"open", "first"}, asked{"closed", "first"}, asked{"open", "second"}, asked{"closed", "second"})
				} else {
					app.Raise(asked{"open", "first"}, asked{"closed", "first"})
					app.Raise(asked{"open", "second"}, asked{"closed", "second"})
				}
				definition.Collect = collectBoth("second")
				app.upgrade(definition)
				apptest.Pass(time.Minute)

				app.shows("open completed, attempt 2 of 3", "closed completed, attempt 1 of 3")
				apptest.Same(t, "the calls", idsOf(&calls), "open", "closed", "open")
				apptest.Equal(t, "the second key", calls.All()[2].Key.String(), calls.All()[0].Key.String())
			})
		})
	}
}
