package formats

import (
	"context"
	"testing"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
)

// One chore is deferred before the list collects such events, and one after.
// The early one is done a day before it is added.
const unseen, seen, early = "unseen", "seen", "early"

var (
	onAdded    = dcb.On(func(c *managed.Collector[string], e dcb.Event[Added]) { c.Add(e.Data.Job, "") })
	onDeferred = dcb.On(func(c *managed.Collector[string], e dcb.Event[Deferred]) { c.Add(e.Data.Job, "") })
)

// choreList gives no commands, so its items stay as the events leave them.
func choreList(collect ...dcb.Handler[managed.Collector[string]]) *managed.List[string] {
	return managed.New("Chores", managed.Automation[string]{
		Collect: dcb.NewFold(collect...),
		Resolve: dcb.NewFold(dcb.On(func(r *managed.Resolver, e dcb.Event[Done]) { r.Complete(string(e.Data)) })),
		Process: func(context.Context, managed.Item[string]) (dcb.Command, error) { return nil, nil },
	})
}

func (s *scene) checkChores(t *testing.T) {
	Equal(t, "the chore from before the extension", rowOf(t, s.chores, unseen).Status, "")
	Equal(t, "the chore from after it", rowOf(t, s.chores, seen).Status, managed.Pending)
	Equal(t, "the chore that was done early", rowOf(t, s.chores, early).Status, managed.Completed)
}
