package dulyotel

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/ops"
)

const (
	outcomeOK       = "ok"
	outcomeRejected = "rejected"
	outcomeConflict = "conflict"
	outcomeUnknown  = "unknown"
	outcomeFailed   = "failed"
)

func outcomeOf(err error) string {
	switch {
	case err == nil:
		return outcomeOK
	case errors.Is(err, dcb.ErrOutcomeUnknown):
		return outcomeUnknown
	case errors.Is(err, dcb.ErrRejected):
		return outcomeRejected
	case errors.Is(err, dcb.ErrConflict):
		return outcomeConflict
	}
	return outcomeFailed
}

// counts are the metrics of what this instance does.
type counts struct {
	app                                   attribute.KeyValue
	appends, commands, work               metric.Float64Histogram
	events, conflicts                     metric.Int64Counter
	handled, failed, batches, acquisition metric.Int64Counter
}

func newCounts(i *instruments, app string) *counts {
	c := &counts{
		app:         keyApp.String(app),
		appends:     i.timer("duly.append.duration", "Time until an append is durable or refused."),
		commands:    i.timer("duly.command.duration", "Time of a command, with its retries."),
		work:        i.timer("duly.processor.work.duration", "Time of one to-do item or reaction."),
		events:      i.counter("duly.append.events", "{event}", "Events stored."),
		conflicts:   i.counter("duly.append.conflicts", "{conflict}", "Appends that another got ahead of, retried or not."),
		handled:     i.counter("duly.processor.handled", "{item}", "Items and events handled."),
		failed:      i.counter("duly.processor.failures", "{item}", "Failed attempts at items and events."),
		batches:     i.counter("duly.processor.failed_batches", "{batch}", "Batches that failed and made no progress."),
		acquisition: i.counter("duly.processor.lease_acquisitions", "{lease}", "Times that this instance became the holder."),
	}
	// A counter that appears at 1 shows no increase, so an alert would miss it.
	c.events.Add(context.Background(), 0, metric.WithAttributes(c.app))
	c.conflicts.Add(context.Background(), 0, metric.WithAttributes(c.app))
	return c
}

func ofProcessor(app attribute.KeyValue, name string, kind ops.Kind) metric.MeasurementOption {
	return metric.WithAttributes(app, keyProcessor.String(name), keyKind.String(string(kind)))
}

func (c *counts) listen(event ops.Event) {
	ctx, origin := context.Background(), event.Source()
	source := ofProcessor(c.app, origin.Processor, origin.Kind)
	switch e := event.(type) {
	case ops.Started:
		for _, counter := range []metric.Int64Counter{c.handled, c.failed, c.batches} {
			counter.Add(ctx, 0, source)
		}
	case ops.Processed:
		c.handled.Add(ctx, int64(e.Handled), source)
		c.failed.Add(ctx, int64(e.Failed), source)
	case ops.Failed:
		c.batches.Add(ctx, 1, source)
	case ops.LeaseAcquired:
		c.acquisition.Add(ctx, 1, source)
	}
}

// time is an [ops.Tracer].
func (c *counts) time(ctx context.Context, work *ops.Work) (context.Context, func(ops.WorkResult)) {
	began := time.Now()
	return ctx, func(result ops.WorkResult) {
		took, outcome := time.Since(began).Seconds(), keyOutcome.String(outcomeOf(result.Err))
		if work.Kind == "" {
			c.commands.Record(ctx, took, metric.WithAttributes(c.app, keyCommand.String(work.Name), outcome))
		} else {
			kind := keyKind.String(string(work.Kind))
			c.work.Record(ctx, took, metric.WithAttributes(c.app, keyProcessor.String(work.Name), kind, outcome))
		}
	}
}

// A meteredStore sees every append, also those that no command makes.
type meteredStore struct {
	dcb.Store
	counts *counts
}

func (s meteredStore) Unwrap() dcb.Store { return s.Store }

func (s meteredStore) Append(ctx context.Context, requests ...dcb.AppendRequest) ([]dcb.Result, error) {
	c, began := s.counts, time.Now()
	results, err := s.Store.Append(ctx, requests...)
	outcome, stored := outcomeOf(err), 0
	c.appends.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(c.app, keyOutcome.String(outcome)))
	for _, result := range results {
		stored += command.Stored(result)
	}
	c.events.Add(ctx, int64(stored), metric.WithAttributes(c.app))
	if outcome == outcomeConflict {
		c.conflicts.Add(ctx, 1, metric.WithAttributes(c.app))
	}
	return results, err
}
