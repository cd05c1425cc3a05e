package model

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace/noop"

	o "github.com/tidemark-run/tidemark/ontology"
)

func TestSpansAndMetricsHoldNoContent(t *testing.T) {
	spans, reader := tracetest.NewInMemoryExporter(), sdkmetric.NewManualReader()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)))
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	defer otel.SetTracerProvider(noop.NewTracerProvider())
	defer otel.SetMeterProvider(metricnoop.NewMeterProvider())

	parents := make(chan string, 2)
	r := router(t, newFake(t, func(w http.ResponseWriter, r *http.Request, body gjson.Result) {
		parents <- r.Header.Get("traceparent")
		if strings.Contains(body.Raw, "fail") {
			refuse(w, 400, "MARKER")
			return
		}
		_, _ = io.WriteString(w, `data: {"usage":{"prompt_tokens":7,"completion_tokens":3}}`+"\n\n"+saying("MARKER"))
	}).route())
	_, err := r.Chat(t.Context(), asking("MARKER", nil))
	require.NoError(t, err)
	_, err = r.Chat(t.Context(), asking("MARKER fail", nil))
	require.ErrorContains(t, err, "MARKER")

	ended := spans.GetSpans()
	require.Len(t, ended, 2)
	require.Equal(t, "chat m", ended[0].Name)
	require.Contains(t, <-parents, ended[0].SpanContext.SpanID().String())
	attributes := map[string]any{}
	for _, a := range ended[0].Attributes {
		attributes[string(a.Key)] = a.Value.AsInterface()
	}
	require.Subset(t, attributes, map[string]any{
		"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": int64(7), "gen_ai.usage.output_tokens": int64(3),
	})
	require.Equal(t, string(o.CodeModelRefused), ended[1].Status.Description)

	var metrics metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &metrics))
	totals := map[string]int64{}
	for _, m := range metrics.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				totals[m.Name] += point.Value
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				totals[m.Name] += int64(point.Count)
			}
		}
	}
	require.Equal(t, map[string]int64{
		"tidemark_model_tokens": 10, "tidemark_model_in_flight": 0, "tidemark_model_queued": 0,
		"tidemark_model_request_duration": 2, "tidemark_model_queue_wait": 2,
	}, totals)
	require.NotContains(t, fmt.Sprintf("%+v %+v", ended, metrics), "MARKER")
}
