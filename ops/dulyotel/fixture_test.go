package dulyotel_test

import (
	"context"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops/dulyotel"
	"github.com/duly-go/duly/policy"
)

// A probe is the telemetry of one process.
type probe struct {
	t      *testing.T
	reader *sdkmetric.ManualReader
	spans  *tracetest.SpanRecorder
	tracer trace.Tracer
	config duly.Config
}

func newProbe(t *testing.T, options ...sdktrace.TracerProviderOption) *probe {
	p := &probe{t: t, reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	traces := sdktrace.NewTracerProvider(append(options, sdktrace.WithSpanProcessor(p.spans))...)
	p.tracer = traces.Tracer("test")
	p.config.Features = []duly.Feature{dulyotel.Feature(dulyotel.Config{
		MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(p.reader)), TracerProvider: traces,
	})}
	return p
}

// request executes a command inside a span, as an instrumented server would.
func (p *probe) request(app *apptest.App, options ...dcb.Option) dcb.Result {
	ctx, span := p.tracer.Start(p.t.Context(), "POST /jobs")
	defer span.End()
	result, err := app.Execute(ctx, dcb.Raise(apptest.Added{Job: "a"}), options...)
	apptest.Must(p.t, err)
	return result
}

func (p *probe) span(name string) sdktrace.ReadOnlySpan {
	p.t.Helper()
	spans := p.spans.Ended()
	i := slices.IndexFunc(spans, func(span sdktrace.ReadOnlySpan) bool { return span.Name() == name })
	if i < 0 {
		p.t.Fatalf("none of the %d spans is called %q", len(spans), name)
	}
	return spans[i]
}

func attributeOf(span sdktrace.ReadOnlySpan, key attribute.Key) string {
	set := attribute.NewSet(span.Attributes()...)
	value, _ := set.Value(key)
	return value.AsString()
}

// measure sums the points that have all the given attribute values; of a
// histogram, their counts.
func (p *probe) measure(name string, values ...string) (sum float64, found bool) {
	add := func(set attribute.Set, amount float64) {
		for _, value := range values {
			if !slices.ContainsFunc(set.ToSlice(), func(a attribute.KeyValue) bool { return a.Value.AsString() == value }) {
				return
			}
		}
		sum, found = sum+amount, true
	}
	var collected metricdata.ResourceMetrics
	apptest.Must(p.t, p.reader.Collect(context.Background(), &collected))
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name != name {
				continue
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, point := range data.DataPoints {
					add(point.Attributes, float64(point.Value))
				}
			case metricdata.Gauge[float64]:
				for _, point := range data.DataPoints {
					add(point.Attributes, point.Value)
				}
			case metricdata.Histogram[float64]:
				for _, point := range data.DataPoints {
					add(point.Attributes, float64(point.Count))
				}
			}
		}
	}
	return sum, found
}

func (p *probe) expect(want float64, name string, values ...string) {
	p.t.Helper()
	if got, found := p.measure(name, values...); got != want || !found {
		p.t.Errorf("%s%q = %v (found: %t), want %v", name, values, got, found, want)
	}
}

// announce reacts to the automation's event.
func announce() *policy.Policy {
	return policy.New("Announce", policy.Config{Start: policy.FromTheBeginning, OnRejection: policy.Stall},
		policy.On(func(dcb.Event[apptest.Done]) dcb.Command { return dcb.Raise(apptest.Noise{}) }))
}
