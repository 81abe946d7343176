package sqlmodel_test

import (
	"context"
	"slices"
	"testing"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

func TestAnAutomationNeverWorksOnAListThatIsStillReplaying(t *testing.T) {
	everywhere(t, func(s *site) {
		s.BatchSize = 2
		s.add("resolved", "x", "y", "z")
		apptest.Put(s, s.store, done("x"), done("y"), done("z"), done("resolved"))
		s.add("a", "b", "c")
		handled := make(chan string, 100)
		list := jobList{sqlmodel.New("Jobs", s.Config, sqlmodel.On(insertJob), sqlmodel.On(deleteJob))}
		work := automation.New("Work", list, func(ctx context.Context, w *automation.Writer, item apptest.Item) error {
			handled <- item.ID
			return apptest.Finish(ctx, w, item)
		})
		work.Pacing.BatchSize = 1
		app := apptest.Build(s, s.store, duly.Config{}, work)
		apptest.Must(s, app.Start(s.Context()))
		apptest.Same(s, "the items", []string{<-handled, <-handled, <-handled}, "a", "b", "c")
		apptest.Must(s, app.Stop(s.Context()))
		apptest.Equal(s, "the further items", len(handled), 0)
		if failure := app.Status("Work").LastFailure; failure != nil {
			s.Errorf("the stop was taken for a failure: %v", failure)
		}
	})
}

type jobList struct{ *sqlmodel.Model }

func (l jobList) Due(ctx context.Context, request automation.DueRequest) (due automation.Due[string, int], err error) {
	var items []apptest.Item
	due.Position, err = l.ReadAt(ctx, request.Position, func(tx sqlmodel.Tx) error {
		return tx.SelectContext(ctx, &items, `SELECT job AS id FROM jobs ORDER BY seq`)
	})
	due.Items = slices.Values(items)
	return due, err
}
