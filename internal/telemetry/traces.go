package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
)

// Fingerprint stands for this process's OTEL_* variables. It is empty when there are none.
func Fingerprint() string {
	variables := slices.DeleteFunc(os.Environ(), func(pair string) bool { return !strings.HasPrefix(pair, "OTEL_") })
	if len(variables) == 0 {
		return ""
	}
	slices.Sort(variables)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(variables, "\x00"))))
}

// tracingAsked reads the variables that the Go SDK leaves to its users.
func tracingAsked() bool {
	exporter := os.Getenv("OTEL_TRACES_EXPORTER")
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || exporter == "none" {
		return false
	}
	return cmp.Or(exporter, os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")) != ""
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	if exporter := cmp.Or(os.Getenv("OTEL_TRACES_EXPORTER"), "otlp"); exporter != "otlp" {
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q: use otlp or none", exporter)
	}
	switch protocol := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL")); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("the OTLP protocol is %q: use http/protobuf or grpc", protocol)
	}
}

func newTraces(ctx context.Context) (*sdktrace.TracerProvider, error) {
	service, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName("tidemark")), resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, err
	}
	return sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(exporter), sdktrace.WithIDGenerator(ids{})), nil
}

// ids makes random ids, except for a span whose ids were reserved earlier.
type ids struct{}

type reservedKey struct{}

func (g ids) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	if reserved, ok := ctx.Value(reservedKey{}).(trace.SpanContext); ok {
		return reserved.TraceID(), reserved.SpanID()
	}
	_, _ = rand.Read(id[:]) // crypto/rand.Read never fails
	return id, g.NewSpanID(ctx, id)
}

func (ids) NewSpanID(ctx context.Context, _ trace.TraceID) (id trace.SpanID) {
	if reserved, ok := ctx.Value(reservedKey{}).(trace.SpanContext); ok {
		return reserved.SpanID()
	}
	_, _ = rand.Read(id[:])
	return id
}
