package duly_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/readmodel"
)

// exitAtOdd ends its goroutine at the job "odd", as t.Fatal would.
func exitAtOdd(e dcb.Event[apptest.Added]) {
	if e.Data.Job == "odd" {
		runtime.Goexit()
	}
}

func exitingFold[S any]() *dcb.Fold[S] {
	return dcb.NewFold(dcb.On(func(_ *S, e dcb.Event[apptest.Added]) { exitAtOdd(e) }))
}

func TestGoexitInAFoldStallsOnItsEventLikeAPanic(t *testing.T) {
	for name, component := range map[string]duly.Component{
		"Model": readmodel.NewPublishing("Model", exitingFold[int]()),
		"Policy": policy.New("Policy", policy.Config{Start: policy.FromTheBeginning, OnRejection: policy.Stall},
			policy.On(func(e dcb.Event[apptest.Added]) dcb.Command { exitAtOdd(e); return nil })),
		"List": managed.New("List", managed.Translation[int, int]{
			System: "Gateway", Collect: exitingFold[managed.Collector[int]](), OnExhausted: managed.Silent[int], Backfill: true,
			Translate: func(context.Context, managed.Item[int]) (int, error) { return 0, nil },
		}),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := apptest.NewStore(t)
				events := apptest.Put(t, store, apptest.Added{Job: "a"}, apptest.Added{Job: "odd"}, apptest.Added{Job: "b"}).Events
				app := apptest.Start(t, store, duly.Config{}, component)
				apptest.Pass(time.Second)
				status := app.Status(name)
				apptest.Equal(t, "state", status.State, ops.StateFailing)
				apptest.Equal(t, "stalled on", status.StalledOn, events[1].ID)
				apptest.Equal(t, "the cause is named", strings.Contains(status.LastFailure.Error, "runtime.Goexit"), true)
			})
		})
	}
}
