package telemetry

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"

	"github.com/tidemark-run/tidemark/ontology"
)

// backlogTimeout is under Prometheus's default scrape timeout, so a slow journal costs only its own gauges.
const backlogTimeout = 5 * time.Second

var (
	meter = otel.Meter(scope)

	runsStarted = must(meter.Int64Counter("tidemark_runs_started", metric.WithDescription("Runs admitted.")))
	runsEnded   = must(meter.Int64Counter("tidemark_runs", metric.WithDescription("Runs that ended.")))
	stepsEnded  = must(meter.Int64Counter("tidemark_steps", metric.WithDescription("Steps that ended.")))
	stepsActive = must(meter.Int64UpDownCounter("tidemark_steps_active", metric.WithDescription("Steps that this worker is running.")))

	runDuration = must(meter.Float64Histogram("tidemark_run_duration_seconds",
		metric.WithDescription("Time from a run's admission to its end, waits included."),
		metric.WithExplicitBucketBoundaries(.1, 1, 5, 15, 60, 300, 900, 3600, 4*3600, 24*3600)))
	stepDuration = must(meter.Float64Histogram("tidemark_step_duration_seconds",
		metric.WithDescription("Time for which one attempt at a step held a worker."),
		metric.WithExplicitBucketBoundaries(.01, .1, .5, 1, 5, 15, 60, 300, 900, 3600)))
)

// must is for instruments, which fail only on a malformed name.
func must[T any](instrument T, err error) T {
	if err != nil {
		panic(err)
	}
	return instrument
}

func newMeters() (*sdkmetric.MeterProvider, http.Handler, error) {
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutTargetInfo(), exporter.WithoutScopeInfo())
	process := prometheus.WrapRegistererWithPrefix("tidemark_", registry)
	liveHeap := collectors.WithGoCollectorRuntimeMetrics(collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)})
	if err = errors.Join(err,
		process.Register(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})),
		process.Register(collectors.NewGoCollector(collectors.WithGoCollectorMemStatsMetricsDisabled(), liveHeap)),
	); err != nil {
		return nil, nil, err
	}
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter))
	return provider, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}

// Backlog is what the journal holds open. Workers that share a journal report the same.
type Backlog struct {
	Running, Waiting, Requests, Records, Notices int
	// OldestRequest and OldestRecord are ages.
	OldestRequest, OldestRecord time.Duration
}

// WatchBacklog has each scrape call read.
func WatchBacklog(read func(context.Context) (Backlog, error)) error {
	gauge := func(name, description string) metric.Float64ObservableGauge {
		return must(meter.Float64ObservableGauge(name, metric.WithDescription(description)))
	}
	up := gauge("tidemark_journal_up", "1 if the journal answered this scrape.")
	open := gauge("tidemark_runs_open", "Runs that have not ended.")
	requests := gauge("tidemark_approvals_open", "Gates, tool calls and unknown outcomes that wait for a decision.")
	oldest := gauge("tidemark_approvals_oldest_seconds", "Age of the oldest request that waits for a decision.")
	records := gauge("tidemark_outbox_records", "Provenance records that have yet to reach the graph.")
	lag := gauge("tidemark_outbox_lag_seconds", "Age of the oldest provenance record that has yet to reach the graph.")
	notices := gauge("tidemark_notices_pending", "Notices that have yet to reach their webhooks.")

	_, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, backlogTimeout)
		defer cancel()
		backlog, err := read(ctx)
		if err != nil {
			o.ObserveFloat64(up, 0)
			otel.Handle(err) // returning it would void the whole scrape
			return nil
		}
		o.ObserveFloat64(up, 1)
		o.ObserveFloat64(open, float64(backlog.Running), metric.WithAttributes(statusLabel(ontology.Running)))
		o.ObserveFloat64(open, float64(backlog.Waiting), metric.WithAttributes(statusLabel(ontology.Waiting)))
		o.ObserveFloat64(requests, float64(backlog.Requests))
		o.ObserveFloat64(oldest, backlog.OldestRequest.Seconds())
		o.ObserveFloat64(records, float64(backlog.Records))
		o.ObserveFloat64(lag, backlog.OldestRecord.Seconds())
		o.ObserveFloat64(notices, float64(backlog.Notices))
		return nil
	}, up, open, requests, oldest, records, lag, notices)
	return err
}

func statusLabel(status ontology.Status) attribute.KeyValue {
	return attribute.String("status", string(status))
}
