package dulyotel_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/ops/dulyotel"
)

// handOn takes a request in one process, and after its end does the work in another.
func handOn(t *testing.T, front, back *probe, options ...dcb.Option) dcb.Result {
	store := apptest.NewStore(t)
	app := apptest.Start(t, store, front.config)
	result := front.request(app, options...)
	apptest.Must(t, app.Stop(t.Context()))
	apptest.Start(t, store, back.config, announce(), apptest.Work(func(ctx context.Context, w *automation.Writer, item apptest.Item) error {
		_, call := back.tracer.Start(ctx, "call the carrier")
		call.End()
		return apptest.Finish(ctx, w, item)
	}))
	apptest.Equal(t, "the policy's events", len(apptest.Stored[apptest.Noise](t, store)), 1)
	return result
}

func TestATraceFollowsARequestToAnotherProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		front, back := newProbe(t), newProbe(t)
		result := handOn(t, front, back)
		request, command, item := front.span("POST /jobs"), front.span("command Raise"), back.span("automation Work")
		apptest.Equal(t, "the command's parent", command.Parent().SpanID(), request.SpanContext().SpanID())
		for _, span := range []sdktrace.ReadOnlySpan{item, back.span("policy Announce")} {
			apptest.Equal(t, "the trace of "+span.Name(), span.SpanContext().TraceID(), request.SpanContext().TraceID())
			apptest.Equal(t, "its parent", span.Parent().SpanID(), command.SpanContext().SpanID())
			apptest.Equal(t, "its flow", attributeOf(span, "duly.correlation_id"), dcb.Correlation.ID(result.Events[0]))
		}
		apptest.Equal(t, "the handler's own span's parent", back.span("call the carrier").Parent().SpanID(), item.SpanContext().SpanID())
		apptest.Equal(t, "the cause", attributeOf(item, "duly.caused_by"), string(result.Events[0].ID))
		apptest.Equal(t, "the item", attributeOf(item, "duly.item"), "a")
	})
}

func TestAGivenCorrelationIDIsKeptAndItsTraceLinked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		front, back := newProbe(t), newProbe(t)
		result := handOn(t, front, back, dcb.WithCorrelationID("order-17"))
		apptest.Equal(t, "the correlation id", dcb.Correlation.ID(result.Events[0]), "order-17")
		command, anchor := front.span("command Raise"), front.span("join flow")
		apptest.Equal(t, "the command's trace", command.SpanContext().TraceID(), front.span("POST /jobs").SpanContext().TraceID())
		apptest.Equal(t, "the link there", command.Links()[0].SpanContext.SpanID(), anchor.SpanContext().SpanID())
		apptest.Equal(t, "the link back", anchor.Links()[0].SpanContext.SpanID(), command.SpanContext().SpanID())
		for _, span := range back.spans.Ended() {
			apptest.Equal(t, "the trace of "+span.Name(), span.SpanContext().TraceID(), anchor.SpanContext().TraceID())
		}
		apptest.Equal(t, "whether the item claims a parent", back.span("automation Work").Parent().HasSpanID(), false)
		apptest.Equal(t, "the policy's flow", attributeOf(back.span("policy Announce"), "duly.correlation_id"), "order-17")
	})
}

func TestSamplingIsLeftToTheSampler(t *testing.T) {
	never := sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.NeverSample()))
	synctest.Test(t, func(t *testing.T) {
		back := newProbe(t)
		handOn(t, newProbe(t, never), back)
		apptest.Equal(t, "the spans of an unsampled request", len(back.spans.Ended()), 0)

		back = newProbe(t, never)
		handOn(t, newProbe(t), back, dcb.WithCorrelationID("order-17"))
		apptest.Equal(t, "the spans of a given flow", len(back.spans.Ended()), 0)
	})
}

func TestAFailureIsAnErrorAndARejectionIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t)
		app := apptest.Start(t, apptest.NewStore(t), p.config, apptest.Work(func(context.Context, *automation.Writer, apptest.Item) error {
			return errors.New("no route")
		}))
		app.Raise(apptest.Added{Job: "a"})
		apptest.Equal(t, "the item's status", p.span("automation Work").Status(),
			sdktrace.Status{Code: codes.Error, Description: "no route"})

		_, err := app.Execute(t.Context(), dcb.CommandFunc(func(context.Context, *dcb.Decision) error { return dcb.Reject("closed") }))
		apptest.Equal(t, "whether it was rejected", errors.Is(err, dcb.ErrRejected), true)
		rejected := p.span("command CommandFunc")
		apptest.Equal(t, "the command's status", rejected.Status().Code, codes.Unset)
		apptest.Equal(t, "its outcome", attributeOf(rejected, "duly.outcome"), "rejected")
	})
}

func TestTheAppsOwnTracerStillRuns(t *testing.T) {
	p, ended := newProbe(t), 0
	p.config.Tracer = func(ctx context.Context, work *ops.Work) (context.Context, func(ops.WorkResult)) {
		work.CorrelationID = "from-a-header"
		return ctx, func(ops.WorkResult) { ended++ }
	}
	p.request(apptest.Build(t, apptest.NewStore(t), p.config))
	apptest.Equal(t, "the flow", attributeOf(p.span("command Raise"), "duly.correlation_id"), "from-a-header")
	apptest.Equal(t, "the work that it saw end", ended, 1)
}

func TestWithoutProvidersFlowsKeepTheirOwnIDs(t *testing.T) {
	app := apptest.Build(t, apptest.NewStore(t), duly.Config{Features: []duly.Feature{dulyotel.Feature(dulyotel.Config{})}})
	result, err := app.Execute(t.Context(), dcb.CommandFunc(func(ctx context.Context, d *dcb.Decision) error {
		apptest.Equal(t, "whether there is a span", trace.SpanContextFromContext(ctx).IsValid(), false)
		d.Raise(apptest.Noise{})
		return nil
	}))
	apptest.Must(t, err)
	apptest.Equal(t, "the length of a ULID", len(dcb.Correlation.ID(result.Events[0])), 26)
}
