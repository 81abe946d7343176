// Package dulyotel gives an app OpenTelemetry metrics and traces. Add its
// [Feature] to the app's config; exporters and sampling stay yours to set up.
//
// A trace follows a request to the automations and policies that it caused, on
// whichever instance and however much later they run, because it travels in the
// correlation id of the events.
package dulyotel

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

const scope = "github.com/duly-go/duly/ops/dulyotel"

const (
	keyApp         attribute.Key = "duly.app"
	keyInstance    attribute.Key = "duly.instance"
	keyProcessor   attribute.Key = "duly.processor"
	keyKind        attribute.Key = "duly.kind"
	keyState       attribute.Key = "duly.state"
	keyReason      attribute.Key = "duly.reason"
	keyCommand     attribute.Key = "duly.command"
	keyOutcome     attribute.Key = "duly.outcome"
	keyItem        attribute.Key = "duly.item"
	keyCausedBy    attribute.Key = "duly.caused_by"
	keyCorrelation attribute.Key = "duly.correlation_id"
	keyEvents      attribute.Key = "duly.events"
	keyConflicts   attribute.Key = "duly.conflicts"
)

// Config says where telemetry goes. A nil provider means the global one.
type Config struct {
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider
}

// Feature returns the feature that instruments an app, until that app stops. It
// works beside the app's own Tracer and Listeners.
func Feature(config Config) duly.Feature {
	telemetry := processor.Declare(config.register)
	return func(b *duly.Builder) { b.Add(telemetry) }
}

func (c Config) register(r *processor.Registry) {
	if _, twice := dcb.As[meteredStore](r.Store); twice {
		r.Mistake("Config.Features has dulyotel.Feature twice, which would count everything twice: keep one")
		return
	}
	if c.MeterProvider == nil {
		c.MeterProvider = otel.GetMeterProvider()
	}
	if c.TracerProvider == nil {
		c.TracerProvider = otel.GetTracerProvider()
	}
	maker := &instruments{meter: c.MeterProvider.Meter(scope)}
	counts := newCounts(maker, r.App)
	gauges := newGauges(maker, r.Runtime)
	if maker.err != nil {
		r.Mistake("dulyotel cannot make its instruments: %w", maker.err)
		return
	}
	registration, err := maker.meter.RegisterCallback(gauges.observe, maker.observables...)
	if err != nil {
		r.Mistake("dulyotel cannot register its gauges: %w", err)
		return
	}
	r.AfterStop(func() { report(registration.Unregister()) })
	r.Listen(counts.listen)
	r.Store = meteredStore{r.Store, counts}
	r.Executor.Store = r.Store
	spans := spans{tracer: c.TracerProvider.Tracer(scope), app: r.App, instance: r.Instance}
	r.Executor.Tracer = nest(r.Executor.Tracer, nest(spans.trace, counts.time))
}

// nest runs inner within outer, which may be nil.
func nest(outer, inner ops.Tracer) ops.Tracer {
	if outer == nil {
		return inner
	}
	return func(ctx context.Context, work *ops.Work) (context.Context, func(ops.WorkResult)) {
		ctx, outerDone := outer(ctx, work)
		ctx, innerDone := inner(ctx, work)
		return ctx, func(result ops.WorkResult) {
			innerDone(result)
			outerDone(result)
		}
	}
}

func report(err error) {
	if err != nil {
		otel.Handle(err)
	}
}
