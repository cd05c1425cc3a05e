package tools

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/tools/toolstest"
)

func TestCallsAreTracedAndMeasuredWithoutContent(t *testing.T) {
	spans, reader := tracetest.NewSpanRecorder(), metric.NewManualReader()
	otel.SetTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(spans)))
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))
	t.Cleanup(func() {
		otel.SetTracerProvider(tracenoop.NewTracerProvider())
		otel.SetMeterProvider(metricnoop.NewMeterProvider())
	})
	c := connect(t, toolstest.NewHost(t).Settings())
	seen := c.call("meta", `{"a":"MARKER"}`).Text
	c.call("echo", `{"a":"MARKER"}`)
	_, err := c.try(c.tool("die"), `{"a":"MARKER"}`)
	require.Error(t, err)

	ended := tracetest.SpanStubsFromReadOnlySpans(spans.Ended())
	require.Len(t, ended, 3)
	assert.Equal(t, "execute_tool meta", ended[0].Name)
	assert.Contains(t, ended[0].Attributes, attribute.String("mcp.method.name", "tools/call"))
	assert.Contains(t, ended[2].Attributes, attribute.String("error.type", "server_unavailable"))
	parent := fmt.Sprintf(`"traceparent":"00-%s-%s-01"`, ended[0].SpanContext.TraceID(), ended[0].SpanContext.SpanID())
	assert.Equal(t, 2, strings.Count(seen, parent), "in the header and in _meta: %s", seen)

	var collected metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &collected))
	points := map[string]int{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		points[m.Name] = len(m.Data.(metricdata.Histogram[float64]).DataPoints)
	}
	assert.Equal(t, map[string]int{"tidemark_tool_duration_seconds": 3, "tidemark_tool_queue_seconds": 1}, points)
	assert.NotContains(t, fmt.Sprint(ended, collected), "MARKER")
}

// BenchmarkCall measures a round trip. Over HTTP, that includes the server's own work.
func BenchmarkCall(b *testing.B) {
	server := httptest.NewServer(rig.New(rig.Options{}))
	b.Cleanup(server.Close)
	for name, settings := range map[string]config.Server{"http": {URL: server.URL + "/mcp"}, "stdio": toolstest.NewLedger(b).Stdio()} {
		b.Run(name, func(b *testing.B) {
			c := connect(b, settings)
			echo := c.tool("echo")
			b.ReportAllocs()
			for b.Loop() {
				if _, err := c.try(echo, `{"key":"value"}`); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
