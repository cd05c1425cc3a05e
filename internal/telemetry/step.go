package telemetry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/tidemark-run/tidemark/ontology"
)

// interrupted is the status of an attempt that neither ended its step nor reached a wait.
const interrupted ontology.Status = "interrupted"

// BeginStep reports one attempt at a step: one run_agent activity. An error given to end marks it as interrupted.
func (r Run) BeginStep(ctx context.Context, log *slog.Logger, step string) (_ context.Context, end func(ontology.Status, ontology.Code, error)) {
	began := time.Now()
	stepsActive.Add(ctx, 1)
	ctx, span := tracer.Start(cmp.Or(r.Anchor.Graph, r.Anchor.Span).Adopt(ctx), ontology.ActivityRunAgent+" "+step)
	return ctx, func(status ontology.Status, code ontology.Code, err error) {
		took := time.Since(began)
		if err != nil {
			status = interrupted
		}
		stepsActive.Add(ctx, -1)
		stepDuration.Record(ctx, took.Seconds(), metric.WithAttributes(r.workflowLabel()))
		if err == nil && status.Settled() {
			stepsEnded.Add(ctx, 1, metric.WithAttributes(r.workflowLabel(), statusLabel(status)))
		}
		r.log(ctx, log, "step "+string(status), append(outcomeAttrs(status, code, took), slog.String("step", step))...)
		if span.IsRecording() {
			span.SetAttributes(keyRun.String(string(r.ID)), keyStep.String(step))
			conclude(span, status, code)
		}
		span.End()
	}
}

// BeginAgent opens the span of one conversation. place is a step's id, followed by where inside it.
func BeginAgent(ctx context.Context, place string) (_ context.Context, end func(error)) {
	ctx, span := tracer.Start(ctx, "invoke_agent "+place)
	if span.IsRecording() {
		span.SetAttributes(semconv.GenAIOperationNameInvokeAgent, semconv.GenAIProviderNameOpenAI, semconv.GenAIAgentName(place))
	}
	return ctx, ender(span)
}

// ender marks a span as failed only for a Failure: a pause or an interruption is none.
func ender(span trace.Span) func(error) {
	return func(err error) {
		if failure, ok := errors.AsType[*ontology.Failure](err); ok {
			conclude(span, ontology.Failed, failure.Code)
		}
		span.End()
	}
}
