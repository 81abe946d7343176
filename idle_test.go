//go:build unix

package duly_test

import (
	"context"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/internal/testsupport/apptest"
)

// BenchmarkIdle reports the CPU time of apps that have nothing to do. A standby
// runs in the same process, so the figure is the sum of both instances.
func BenchmarkIdle(b *testing.B) {
	for _, c := range []struct {
		name                           string
		stores, instances, automations int
	}{
		{"500-automations-with-standby", 1, 2, 500},
		{"200-stores", 200, 1, 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			for range c.stores {
				path := filepath.Join(b.TempDir(), "app.db")
				for instance := range c.instances {
					startIdleApp(b, path, fmt.Sprint("instance-", instance), c.automations)
				}
			}
			time.Sleep(4 * time.Second) // until the work of starting is over
			before := cpuTime(b)
			for b.Loop() {
				time.Sleep(10 * time.Second) // each automation looks at its list once
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*(cpuTime(b)-before).Seconds()/b.Elapsed().Seconds(), "%core")
		})
	}
}

type choreAdded struct{ ID string }

func (choreAdded) EventType() string { return "ChoreAdded" }

func startIdleApp(b *testing.B, path, instance string, automations int) {
	backend, err := sqlite.Open(b.Context(), path)
	apptest.Must(b, err)
	b.Cleanup(func() { apptest.Must(b, backend.Close()) })
	chores := dcb.NewFold(dcb.On(func(q *automation.Queue[string, int], e dcb.Event[choreAdded]) { q.Add(e.Data.ID, 0) }))
	handle := func(context.Context, *automation.Writer, automation.Item[string, int]) error { return nil }
	var components []duly.Component
	for i := range automations {
		list := automation.NewTodoList(fmt.Sprint("Chores", i), chores)
		components = append(components, automation.New(fmt.Sprint("Do", i), list, handle))
	}
	app := apptest.Build(b, backend, duly.Config{Instance: instance}, components...)
	apptest.Must(b, app.Start(b.Context()))
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	apptest.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
