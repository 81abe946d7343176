package dulyotel

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// collectPatience keeps a hung disk from holding up the process's other metrics.
const collectPatience = 5 * time.Second

// gauges are read from the statuses at each collection, so they cost nothing between.
// No field changes after newGauges, which describes each.
type gauges struct {
	runtime *processor.Runtime

	// Of each processor.
	lag, backlog, backlogAge metric.Float64ObservableGauge
	stuck, failures          metric.Float64ObservableGauge
	leader, state            metric.Float64ObservableGauge

	// Of automations and managed lists.
	calls, overdue, callAge metric.Float64ObservableGauge
	waiting, abandoned      metric.Float64ObservableGauge

	// Of the store.
	head, fileSize, walSize metric.Float64ObservableGauge
}

func newGauges(i *instruments, runtime *processor.Runtime) *gauges {
	return &gauges{
		runtime:    runtime,
		lag:        i.gauge("duly.processor.lag", "{event}", "Positions from the first unread event to the head."),
		backlog:    i.gauge("duly.processor.backlog", "{item}", "Items on the to-do list, due or not."),
		backlogAge: i.gauge("duly.processor.backlog.age", "s", "How long the oldest due item or unread event has waited."),
		stuck:      i.gauge("duly.processor.stuck", "{item}", "Items that are set aside after failing or staying."),
		failures:   i.gauge("duly.processor.consecutive_failures", "{batch}", "Failed batches since the last progress."),
		calls:      i.gauge("duly.processor.calls.in_flight", "{call}", "Calls that have begun and not returned."),
		overdue:    i.gauge("duly.processor.calls.overdue", "{call}", "Calls that run on although they were cancelled."),
		callAge:    i.gauge("duly.processor.calls.age", "s", "How long the oldest call in flight has run."),
		waiting:    i.gauge("duly.processor.waiting", "{reason}", "1 for the reason why no call begins."),
		abandoned:  i.gauge("duly.processor.abandoned", "{item}", "Items of a managed list that wait for an operator's retry."),
		leader:     i.gauge("duly.processor.leader", "{lease}", "1 if this instance holds the lease."),
		state:      i.gauge("duly.processor.state", "{state}", "1 for the state that the processor is in."),
		head:       i.gauge("duly.store.head", "{event}", "The newest position in this instance's copy of the log."),
		fileSize:   i.gauge("duly.store.file.size", "By", "Size of the event file."),
		walSize:    i.gauge("duly.store.wal.size", "By", "Size of the event file's write-ahead log."),
	}
}

// observe reports its errors on the side, since a returned one would cost the
// whole collection its export.
func (g *gauges) observe(ctx context.Context, o metric.Observer) error {
	if phase := g.runtime.Phase(); phase == processor.Unstarted || phase == processor.Stopping {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, collectPatience)
	defer cancel()
	report(g.observeStore(ctx, o))
	statuses, err := g.runtime.Statuses(ctx)
	if err != nil {
		report(fmt.Errorf("dulyotel: read the statuses: %w", err))
	}
	for _, status := range statuses {
		g.observeProcessor(o, status)
	}
	return nil
}

func (g *gauges) observeStore(ctx context.Context, o metric.Observer) error {
	app := metric.WithAttributes(keyApp.String(g.runtime.App))
	if backend, ok := dcb.As[ops.StorageReporter](g.runtime.Store); ok {
		storage, err := backend.Storage()
		if err != nil {
			return fmt.Errorf("dulyotel: %w", err)
		}
		o.ObserveFloat64(g.fileSize, float64(storage.FileBytes), app)
		o.ObserveFloat64(g.walSize, float64(storage.WALBytes), app)
	}
	head, err := g.runtime.Store.Wait(ctx, -1)
	if err != nil {
		return fmt.Errorf("dulyotel: read the head: %w", err)
	}
	o.ObserveFloat64(g.head, float64(head), app)
	return nil
}

func (g *gauges) observeProcessor(o metric.Observer, status ops.Status) {
	source := ofProcessor(keyApp.String(g.runtime.App), status.Name, status.Kind)
	o.ObserveFloat64(g.lag, float64(status.Lag), source)
	o.ObserveFloat64(g.backlog, float64(status.Backlog), source)
	o.ObserveFloat64(g.backlogAge, g.secondsSince(status.BacklogSince), source)
	o.ObserveFloat64(g.stuck, float64(status.ItemsStuck), source)
	o.ObserveFloat64(g.failures, float64(status.ConsecutiveFailedBatches), source)
	if status.Leased {
		o.ObserveFloat64(g.leader, oneIf(status.Leader), source)
	}
	for _, state := range []ops.State{ops.StateRunning, ops.StateFailing, ops.StateStopped, ops.StateUnassigned} {
		o.ObserveFloat64(g.state, oneIf(status.State == state), source, metric.WithAttributes(keyState.String(string(state))))
	}
	if status.Kind == ops.Automation || status.Kind == ops.ManagedList {
		g.observeCalls(o, status, source)
	}
	if status.Kind == ops.ManagedList {
		o.ObserveFloat64(g.abandoned, float64(status.ItemsAbandoned), source)
	}
}

func (g *gauges) observeCalls(o metric.Observer, status ops.Status, source metric.ObserveOption) {
	var oldest time.Time
	if status.OldestCall != nil {
		oldest = status.OldestCall.Since
	}
	o.ObserveFloat64(g.calls, float64(status.CallsInFlight), source)
	o.ObserveFloat64(g.overdue, float64(status.CallsOverdue), source)
	o.ObserveFloat64(g.callAge, g.secondsSince(oldest), source)
	for _, reason := range []ops.WaitReason{ops.WaitRate, ops.WaitRetryAfter, ops.WaitBackoff} {
		waits := status.Waiting != nil && status.Waiting.Reason == reason
		o.ObserveFloat64(g.waiting, oneIf(waits), source, metric.WithAttributes(keyReason.String(string(reason))))
	}
}

// secondsSince is 0 for the zero time.
func (g *gauges) secondsSince(moment time.Time) float64 {
	if moment.IsZero() {
		return 0
	}
	return max(g.runtime.Now().Sub(moment), 0).Seconds()
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
