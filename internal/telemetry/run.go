package telemetry

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/tidemark-run/tidemark/ontology"
)

const (
	runSpan   = "agent.run"
	graphSpan = "pydantic_graph.run"
)

// Tidemark's own span attributes.
const (
	keyRun    = attribute.Key("tidemark.run_id")
	keyStep   = attribute.Key("tidemark.step")
	keyStatus = attribute.Key("tidemark.status")
	keyMode   = attribute.Key("tidemark.execution_mode")
)

// Anchor is a run's place in a trace. It is zero when tracing is off.
//
// A run outlives processes, so no process can hold its span open. Admission
// reserves the span's ids and the journal keeps them; whoever closes the run
// emits it. Workflow code emits nothing, so a replay has nothing to repeat.
type Anchor struct {
	Caller Parent `json:"caller,omitzero"`
	Span   Parent `json:"span,omitzero"`
	// Graph lies between the run's span and its steps', in graph mode only.
	Graph Parent `json:"graph,omitzero"`
}

// NewAnchor reserves a run's span under the one in ctx, and settles whether it is sampled.
func NewAnchor(ctx context.Context, mode ontology.Mode) Anchor {
	if !exporting.Load() {
		return Anchor{}
	}
	reserved, _ := tracer.Start(ctx, runSpan) // never ended, and so never exported
	anchor := Anchor{Caller: parentOf(ctx), Span: parentOf(reserved)}
	if mode == ontology.ModeGraph {
		reserved, _ = tracer.Start(reserved, graphSpan)
		anchor.Graph = parentOf(reserved)
	}
	return anchor
}

func (a Anchor) reserved() trace.SpanContext {
	return trace.SpanContextFromContext(a.Span.Adopt(context.Background()))
}

// Run is what telemetry is told of a run.
type Run struct {
	ID     ontology.RunID
	Name   string
	Mode   ontology.Mode
	Anchor Anchor
}

func (r Run) workflowLabel() attribute.KeyValue { return attribute.String("workflow", r.Name) }

// Admitted reports a new run.
func (r Run) Admitted(ctx context.Context, log *slog.Logger) {
	runsStarted.Add(ctx, 1, metric.WithAttributes(r.workflowLabel()))
	r.log(ctx, log, "run admitted", slog.String("execution_mode", string(r.Mode)))
}

// Ending is how a run ended.
type Ending struct {
	Status ontology.Status
	Code   ontology.Code
	Usage  ontology.Usage
	Calls  int
	Began  time.Time
}

// Closed reports a run's end. Only the one who closed it in the journal may call it.
func (r Run) Closed(ctx context.Context, log *slog.Logger, end Ending) {
	took := time.Since(end.Began)
	runsEnded.Add(ctx, 1, metric.WithAttributes(r.workflowLabel(), statusLabel(end.Status)))
	runDuration.Record(ctx, took.Seconds(), metric.WithAttributes(r.workflowLabel()))
	r.log(ctx, log, "run closed", outcomeAttrs(end.Status, end.Code, took)...)

	reserved := r.Anchor.reserved()
	if !reserved.IsSampled() || !exporting.Load() {
		return
	}
	if graph := trace.SpanContextFromContext(r.Anchor.Graph.Adopt(context.Background())); graph.IsValid() {
		_, span := tracer.Start(context.WithValue(r.Anchor.Span.Adopt(context.Background()), reservedKey{}, graph), graphSpan,
			trace.WithTimestamp(end.Began), trace.WithAttributes(keyMode.String(string(r.Mode))))
		conclude(span, end.Status, end.Code)
		span.End()
	}
	parent := context.WithValue(r.Anchor.Caller.Adopt(context.Background()), reservedKey{}, reserved)
	_, span := tracer.Start(parent, runSpan, trace.WithTimestamp(end.Began), trace.WithAttributes(
		semconv.GenAIOperationNameInvokeWorkflow, semconv.GenAIWorkflowName(r.Name),
		keyRun.String(string(r.ID)), keyMode.String(string(r.Mode)), attribute.Int("tidemark.tool_calls", end.Calls),
		// Not gen_ai.usage: backends add that up over a trace, and the chat spans have it.
		attribute.Int64("tidemark.input_tokens", end.Usage.InputTokens), attribute.Int64("tidemark.output_tokens", end.Usage.OutputTokens),
	))
	conclude(span, end.Status, end.Code)
	span.End()
}

func (r Run) log(ctx context.Context, log *slog.Logger, message string, more ...slog.Attr) {
	attrs := append([]slog.Attr{slog.String("run_id", string(r.ID)), slog.String("workflow", r.Name)}, more...)
	if span := r.Anchor.reserved(); span.IsSampled() {
		attrs = append(attrs, slog.String("trace_id", span.TraceID().String()))
	}
	log.LogAttrs(ctx, slog.LevelInfo, message, attrs...)
}

func outcomeAttrs(status ontology.Status, code ontology.Code, took time.Duration) []slog.Attr {
	attrs := []slog.Attr{slog.String("status", string(status)), slog.Int64("duration_ms", took.Milliseconds())}
	if code != "" {
		attrs = append(attrs, slog.String("code", string(code)))
	}
	return attrs
}

// conclude takes a code and never an error, whose text may be content.
func conclude(span trace.Span, status ontology.Status, code ontology.Code) {
	span.SetAttributes(keyStatus.String(string(status)))
	if code != "" {
		span.SetAttributes(semconv.ErrorTypeKey.String(string(code)))
		span.SetStatus(codes.Error, string(code))
	}
}
