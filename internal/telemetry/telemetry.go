// Package telemetry sets up OpenTelemetry, and reports runs and steps as spans,
// metrics and log lines. It is given ids, names, codes and counts. Content
// reaches a span only behind [Capturing].
package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tidemark-run/tidemark/internal/config"
)

const scope = "github.com/tidemark-run/tidemark"

var (
	tracer = otel.Tracer(scope)
	// exporting says that the global tracer provider is the one that Start made.
	exporting atomic.Bool
	capturing atomic.Bool
)

// Telemetry holds a process's providers.
type Telemetry struct {
	// Metrics serves the Prometheus text format.
	Metrics http.Handler
	// traces is nil when tracing is off.
	traces *sdktrace.TracerProvider
}

// Start installs the global providers. Call it once, before the worker opens.
// Tracing is on only if the OTEL_* variables ask for it. Metrics are kept in
// memory, and nothing runs for them between scrapes.
func Start(ctx context.Context, settings config.Telemetry, log *slog.Logger) (*Telemetry, error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("telemetry failed", "error", err) }))
	meters, metrics, err := newMeters()
	if err != nil {
		return nil, err
	}
	otel.SetMeterProvider(meters)
	t := &Telemetry{Metrics: metrics}
	if !tracingAsked() {
		return t, nil
	}
	if t.traces, err = newTraces(ctx); err != nil {
		// The variables may be meant for other programs, so they never keep runs from running.
		log.Warn("tracing is off", "error", err)
		return t, nil
	}
	otel.SetTracerProvider(t.traces)
	exporting.Store(true)
	capturing.Store(settings.CaptureContent)
	log.Info("tracing is on", "capture_content", settings.CaptureContent)
	return t, nil
}

// Stop sends the spans that are still queued.
func (t *Telemetry) Stop(ctx context.Context) error {
	if t.traces == nil {
		return nil
	}
	return t.traces.Shutdown(ctx)
}

// Capturing reports whether the config approves content in spans, and this span will be exported.
func Capturing(span trace.Span) bool { return capturing.Load() && span.IsRecording() }
