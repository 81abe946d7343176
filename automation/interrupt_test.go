package automation_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

// A slowList answers once it is released, like a list with a long replay.
type slowList struct {
	*automation.QueueList[string, int]
	release <-chan struct{}
}

func (l slowList) Due(ctx context.Context, request automation.DueRequest) (automation.Due[string, int], error) {
	<-l.release
	return l.QueueList.Due(ctx, request)
}

func TestNoItemBeginsAfterAStop(t *testing.T) {
	stops := map[string]func(*testing.T, *App){
		"by an operator": func(_ *testing.T, app *App) { app.Tell(ops.Instruction{Action: ops.Stop, Processor: "Work"}) },
		"of the app": func(t *testing.T, app *App) {
			go func() { _ = app.Stop(t.Context()) }()
			synctest.Wait()
		},
	}
	for name, stop := range stops {
		run := func(t *testing.T, work *automation.Automation[string, int], release chan<- struct{}) {
			store := NewStore(t)
			Put(t, store, Many("j", 2)...)
			stop(t, Start(t, store, duly.Config{}, work))
			close(release)
			synctest.Wait()
		}
		t.Run(name+" while the list catches up", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls List[string]
				release := make(chan struct{})
				run(t, automation.New("Work", slowList{JobList(), release}, Logged(&calls, Finish)), release)
				Same(t, "calls", calls.All())
			})
		})
		t.Run(name+" during OnFailure", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls List[string]
				release := make(chan struct{})
				work := Work(Logged(&calls, func(context.Context, *automation.Writer, Item) error { return errors.New("declined") }))
				work.OnFailure = func(context.Context, *automation.Writer, Item, error) (automation.FailureAction, error) {
					<-release
					return automation.ContinueAndRetryItemLater, nil
				}
				run(t, work, release)
				Same(t, "calls", calls.All(), "j0")
			})
		})
	}
}

func TestAStopIsStoredWhateverBytesItsCauseHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		work := Work(func(context.Context, *automation.Writer, Item) error { return errors.New("answer \xff\x00") })
		work.OnFailure = func(context.Context, *automation.Writer, Item, error) (automation.FailureAction, error) {
			return automation.StopAutomation, nil
		}
		app := Start(t, NewStore(t), duly.Config{}, work)
		app.Raise(Added{Job: "a"})
		Equal(t, "state", app.Status("Work").State, ops.StateStopped)
	})
}
