package managed_test

import (
	"testing"
	"time"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/internal/testsupport/apptest"
)

func TestABackoffThatPanicsGivesWayToTheDefault(t *testing.T) {
	broken := func(int, error) time.Duration { panic("boom") }
	inBubble(t, func(t *testing.T, store *apptest.Store) {
		var calls apptest.List[item]
		definition := translating(&calls, refuse)
		definition.Backoff = broken
		app := start(t, store, definition)
		app.Raise(asked{Job: "a"})
		app.shows("a failed, attempt 1 of 3: down; the default wait applies, since Backoff failed: panic: boom")
		apptest.Equal(t, "the wait", time.Until(app.row("a").DueAt), 10*time.Second)
		apptest.Pass(time.Minute)
		apptest.Equal(t, "the status", app.row("a").Status, managed.Abandoned)
		apptest.Equal(t, "the calls", len(calls.All()), 3)
	})
}
