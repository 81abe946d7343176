package readmodel_test

import (
	"testing"
	"testing/synctest"

	"github.com/duly-go/duly"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func TestThePositionNeverGoesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := newJobs(nil)
		app := Start(t, NewStore(t), duly.Config{}, model)
		app.Raise(Added{Job: "a"})
		app.Tell(ops.Instruction{Action: ops.Stop, Processor: "Jobs"})
		app.Raise(Noise{}, Noise{})
		_, before := model.State()
		Equal(t, "position", before, 4)

		app.Raise(Added{Job: "b"})
		_, after := model.State()
		Equal(t, "position while a match waits", after, before)
		state, err := model.StateAt(t.Context(), before)
		Must(t, err)
		Same(t, "state", names(state), "a")
	})
}
