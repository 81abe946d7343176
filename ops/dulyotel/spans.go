package dulyotel

import (
	"context"
	"crypto/sha256"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/duly-go/duly/ops"
)

const traceparent = "traceparent"

// spans puts all work of one flow in one trace.
type spans struct {
	tracer        trace.Tracer
	app, instance string
}

// trace is an [ops.Tracer].
func (s spans) trace(ctx context.Context, work *ops.Work) (context.Context, func(ops.WorkResult)) {
	caller, flow := trace.SpanContextFromContext(ctx), flowOf(work.CorrelationID)
	if !caller.IsValid() && flow.HasTraceID() {
		ctx = trace.ContextWithRemoteSpanContext(ctx, flow)
	}
	name, kind := "command "+work.Name, trace.SpanKindInternal
	if work.Kind != "" {
		name, kind = string(work.Kind)+" "+work.Name, trace.SpanKindConsumer
	}
	ctx, span := s.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(s.describe(work)...))
	switch {
	case work.CorrelationID == "":
		work.CorrelationID = correlationOf(ctx)
	case caller.IsValid() && caller.TraceID() != flow.TraceID():
		s.join(ctx, span, flow, work.CorrelationID)
	}
	span.SetAttributes(keyCorrelation.String(work.CorrelationID))
	return ctx, func(result ops.WorkResult) { end(span, work.Kind, result) }
}

// flowOf returns where the spans of a flow belong. A correlation id that is a
// traceparent names their parent. Any other names only a trace, made from its
// hash, whose spans are roots and so are sampled like any others.
func flowOf(correlationID string) trace.SpanContext {
	if correlationID == "" {
		return trace.SpanContext{}
	}
	carrier := propagation.MapCarrier{traceparent: correlationID}
	if parent := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier)); parent.IsValid() {
		return parent
	}
	sum := sha256.Sum256([]byte(correlationID))
	return trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID(sum[:16])})
}

// correlationOf returns the traceparent of the running span, or "" without one.
func correlationOf(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceparent]
}

// join ties a span to a flow that has another trace, by links in both directions.
func (s spans) join(ctx context.Context, span trace.Span, flow trace.SpanContext, correlationID string) {
	_, anchor := s.tracer.Start(trace.ContextWithRemoteSpanContext(ctx, flow), "join flow",
		trace.WithLinks(trace.Link{SpanContext: span.SpanContext()}),
		trace.WithAttributes(keyApp.String(s.app), keyCorrelation.String(correlationID)))
	span.AddLink(trace.Link{SpanContext: anchor.SpanContext()})
	anchor.End()
}

func (s spans) describe(work *ops.Work) []attribute.KeyValue {
	attributes := append(make([]attribute.KeyValue, 0, 6), keyApp.String(s.app), keyInstance.String(s.instance))
	if work.Kind == "" {
		attributes = append(attributes, keyCommand.String(work.Name))
	} else {
		attributes = append(attributes, keyProcessor.String(work.Name), keyKind.String(string(work.Kind)))
	}
	if work.Item != "" {
		attributes = append(attributes, keyItem.String(work.Item))
	}
	if work.CausedBy != "" {
		attributes = append(attributes, keyCausedBy.String(string(work.CausedBy)))
	}
	return attributes
}

func end(span trace.Span, kind ops.Kind, result ops.WorkResult) {
	defer span.End()
	if !span.IsRecording() {
		return
	}
	outcome := outcomeOf(result.Err)
	span.SetAttributes(keyOutcome.String(outcome), keyEvents.Int(result.Events), keyConflicts.Int(result.Conflicts))
	span.RecordError(result.Err)
	// A command that says no has worked.
	if result.Err != nil && (outcome != outcomeRejected || kind != "") {
		span.SetStatus(codes.Error, result.Err.Error())
	}
}
