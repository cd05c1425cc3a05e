package model

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	o "github.com/tidemark-run/tidemark/ontology"
)

const scope = "github.com/tidemark-run/tidemark/internal/model"

// instruments report through the global providers. They are given names,
// counts and codes, and never a message.
type instruments struct {
	tracer           trace.Tracer
	tokens           metric.Int64Counter
	duration, waited metric.Float64Histogram
	queued, inFlight metric.Int64UpDownCounter
}

func newInstruments() (*instruments, error) {
	meter, in := otel.Meter(scope), &instruments{tracer: otel.Tracer(scope)}
	seconds := metric.WithUnit("s")
	buckets := metric.WithExplicitBucketBoundaries(.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300)
	var errs [5]error
	in.tokens, errs[0] = meter.Int64Counter("tidemark_model_tokens", metric.WithDescription("Tokens sent to and received from models."))
	in.duration, errs[1] = meter.Float64Histogram("tidemark_model_request_duration", seconds, buckets,
		metric.WithDescription("Time from a model request's admission to its end."))
	in.waited, errs[2] = meter.Float64Histogram("tidemark_model_queue_wait", seconds, buckets,
		metric.WithDescription("Time for which a model request waited for admission."))
	in.queued, errs[3] = meter.Int64UpDownCounter("tidemark_model_queued", metric.WithDescription("Model requests waiting for admission."))
	in.inFlight, errs[4] = meter.Int64UpDownCounter("tidemark_model_in_flight", metric.WithDescription("Model requests under way."))
	return in, errors.Join(errs[:]...)
}

// watch is the instruments with one route's attributes, which are built once.
type watch struct {
	*instruments
	route             attribute.KeyValue
	server            []attribute.KeyValue
	input, output, ok metric.MeasurementOption
	byClass           [len(classes)]metric.MeasurementOption
}

func (in *instruments) watch(route string, base *url.URL) *watch {
	w := &watch{instruments: in, route: attribute.String("route", route)}
	w.server = []attribute.KeyValue{
		semconv.GenAIProviderNameOpenAI, semconv.ServerAddress(base.Hostname()), attribute.String("tidemark.route", route),
	}
	if port, err := strconv.Atoi(base.Port()); err == nil {
		w.server = append(w.server, semconv.ServerPort(port))
	}
	w.input, w.output, w.ok = w.with("type", "input"), w.with("type", "output"), w.with("outcome", "ok")
	for c, priority := range classes {
		w.byClass[c] = w.with("priority", string(priority))
		in.queued.Add(context.Background(), 0, w.byClass[c]) // so that an empty queue is reported too
	}
	return w
}

func (w *watch) with(key, value string) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(w.route, attribute.String(key, value)))
}

type operation struct {
	trace.Span
	name string
}

func (w *watch) start(ctx context.Context, name string) (context.Context, operation) {
	ctx, span := w.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient))
	return ctx, operation{span, name}
}

// admitted records an admission. A zero since means that there was no wait.
func (w *watch) admitted(ctx context.Context, c class, since time.Time) {
	var waited time.Duration
	if !since.IsZero() {
		waited = time.Since(since)
	}
	w.waited.Record(ctx, waited.Seconds(), w.byClass[c])
	w.inFlight.Add(ctx, 1, w.byClass[c])
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.SetAttributes(attribute.String("tidemark.priority", string(classes[c])), attribute.Int64("tidemark.queue_wait_ms", waited.Milliseconds()))
	}
}

// finished records a finish reason, if it is a standard one: a server could put anything there.
func (w *watch) finished(ctx context.Context, reason string) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() && slices.Contains([]string{"stop", "length", "tool_calls"}, reason) {
		span.SetAttributes(semconv.GenAIResponseFinishReasons(reason))
	}
}

func (w *watch) end(ctx context.Context, op operation, model string, reply Reply, err error) {
	defer op.End()
	code, outcome := reply.Defect, w.ok
	if failure, ok := errors.AsType[*Error](err); ok {
		code = failure.Code
	} else if err != nil {
		code = o.CodeCancelled
	}
	if code != "" {
		outcome = w.with("outcome", string(code))
		op.SetStatus(codes.Error, string(code))
		op.SetAttributes(semconv.ErrorTypeKey.String(string(code)))
	}
	if reply.Active > 0 {
		w.duration.Record(ctx, reply.Active.Seconds(), outcome)
	}
	w.tokens.Add(ctx, reply.Usage.InputTokens, w.input)
	w.tokens.Add(ctx, reply.Usage.OutputTokens, w.output)
	if op.IsRecording() {
		op.SetName(strings.TrimSpace(op.name + " " + model))
		op.SetAttributes(w.server...)
		op.SetAttributes(semconv.GenAIOperationNameKey.String(op.name), semconv.GenAIRequestModel(model),
			semconv.GenAIUsageInputTokens(int(reply.Usage.InputTokens)), semconv.GenAIUsageOutputTokens(int(reply.Usage.OutputTokens)))
	}
}
