package automation_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/readmodel"
)

type counting struct {
	automation.Queue[string, int]
	Added int
}

func (c *counting) Clone() counting { return counting{c.Queue.Clone(), c.Added} }

func TestAListFromASnapshotIsTheListFromAReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, dir, folded := NewStore(t), t.TempDir(), &List[string]{}
		contents := func(snapshots readmodel.Snapshots) []Item {
			list := automation.NewTodoList("Jobs", dcb.NewFold(dcb.On(func(c *counting, e dcb.Event[Added]) {
				c.Added++
				c.AddAt(e.Data.Job, c.Added, e.Data.Due)
				folded.Add(e.Data.Job)
			})))
			list.Snapshots = snapshots
			app := Start(t, store, duly.Config{}, list)
			due, err := list.Due(t.Context(), automation.DueRequest{Now: time.Now().Add(2 * time.Hour)})
			Must(t, err)
			Must(t, app.Stop(t.Context()))
			return slices.Collect(due.Items)
		}
		Put(t, store, Added{Job: "z"}, Added{Job: "later", Due: time.Now().Add(time.Hour)}, Added{Job: "a"})
		contents(readmodel.Snapshots{Dir: dir})
		Put(t, store, Added{Job: "b"})
		restored := contents(readmodel.Snapshots{Dir: dir})
		Same(t, "folded", folded.All(), "z", "later", "a", "b")
		Equal(t, "items", len(restored), 4)
		Same(t, "items", restored, contents(readmodel.Snapshots{})...)
	})
}
