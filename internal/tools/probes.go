package tools

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/tidemark-run/tidemark/internal/telemetry"
	"github.com/tidemark-run/tidemark/ontology"
)

const scope = "github.com/tidemark-run/tidemark/internal/tools"

// probes emit spans and metrics. These hold names that the config or a
// server's own listing gave, and codes. Arguments and results need capture_content.
type probes struct {
	tracer          trace.Tracer
	duration, queue metric.Float64Histogram
}

func newProbes() (probes, error) {
	meter := otel.Meter(scope)
	seconds := metric.WithExplicitBucketBoundaries(.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300)
	duration, err := meter.Float64Histogram("tidemark_tool_duration_seconds", seconds,
		metric.WithDescription("Time from sending a tool call to its outcome."))
	queue, queueErr := meter.Float64Histogram("tidemark_tool_queue_seconds", seconds,
		metric.WithDescription("Time that a tool call waited for a slot and a connection."))
	return probes{tracer: otel.Tracer(scope), duration: duration, queue: queue}, errors.Join(err, queueErr)
}

func (p *probes) waited(ctx context.Context, server string, wait time.Duration) {
	if p.queue.Enabled(ctx) {
		p.queue.Record(ctx, wait.Seconds(), metric.WithAttributes(attribute.String("server", server)))
	}
}

// observation is one call under way.
type observation struct {
	probes *probes
	tool   *Tool
	span   trace.Span
	began  time.Time
}

// begin opens one span for both the GenAI and the MCP conventions, as the latter ask.
func (p *probes) begin(ctx context.Context, c *session, tool *Tool) (context.Context, observation) {
	ctx, span := p.tracer.Start(ctx, "execute_tool "+tool.Name, trace.WithSpanKind(trace.SpanKindClient))
	if span.IsRecording() {
		network := semconv.NetworkTransportPipe
		if c.server.web != nil {
			network = semconv.NetworkTransportTCP
		}
		span.SetAttributes(
			semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(tool.Name),
			semconv.McpMethodNameToolsCall, semconv.McpProtocolVersion(c.version),
			network, attribute.String("tidemark.server", tool.Server),
		)
	}
	return ctx, observation{probes: p, tool: tool, span: span, began: time.Now()}
}

func (o observation) end(ctx context.Context, call Call, result Result, err error) {
	if telemetry.Capturing(o.span) {
		o.span.SetAttributes(semconv.GenAIToolCallArgumentsKey.String(telemetry.Clip(string(call.Arguments))),
			semconv.GenAIToolCallResultKey.String(telemetry.Clip(cmp.Or(result.Text, string(result.Structured)))))
	}
	outcome := "ok"
	if err != nil {
		outcome = string(ontology.CodeOf(err))
	} else if result.IsError {
		outcome = string(ontology.CodeToolError)
	}
	if outcome != "ok" {
		o.span.SetAttributes(semconv.ErrorTypeKey.String(outcome))
		o.span.SetStatus(codes.Error, outcome)
	}
	o.span.End()
	if o.probes.duration.Enabled(ctx) {
		o.probes.duration.Record(ctx, time.Since(o.began).Seconds(), metric.WithAttributes(
			attribute.String("outcome", outcome), attribute.String("server", o.tool.Server), attribute.String("tool", o.tool.Name)))
	}
}

// propagate puts the trace context in _meta and returns it as headers, or nil
// outside a trace. Baggage stays behind: it may hold anything.
func propagate(ctx context.Context, m *meta) http.Header {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return nil
	}
	header := http.Header{}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	m.Traceparent, m.Tracestate = header.Get("Traceparent"), header.Get("Tracestate")
	return header
}
