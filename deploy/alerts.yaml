# Prometheus alert rules. docs/observability.md describes the metrics.
# Every process reports the journal's gauges, hence max() and not sum().
groups:
  - name: tidemark
    rules:
      - alert: TidemarkDown
        expr: up{job="tidemark"} == 0 or absent(up{job="tidemark"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A Tidemark process does not answer scrapes.

      - alert: TidemarkJournalDown
        expr: tidemark_journal_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the journal, so none of its steps can go on."

      - alert: TidemarkRunsFailing
        expr: |
          sum by (workflow) (increase(tidemark_runs_total{status="failed"}[30m])) >= 3
          and
          sum by (workflow) (increase(tidemark_runs_total{status="failed"}[30m]))
            / sum by (workflow) (increase(tidemark_runs_total[30m])) > 0.25
        labels: {severity: warning}
        annotations:
          summary: "Over a quarter of the runs of {{ $labels.workflow }} fail. `tidemark why RUN` gives the cause."

      - alert: TidemarkModelUnavailable
        expr: |
          sum by (route) (rate(tidemark_model_request_duration_seconds_count{outcome="model_unavailable"}[5m]))
            / sum by (route) (rate(tidemark_model_request_duration_seconds_count[5m])) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Most requests to the model route {{ $labels.route }} get no answer. Steps wait until it is back."

      - alert: TidemarkInteractiveWorkQueued
        expr: sum by (route) (tidemark_model_queued{priority="interactive"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Interactive requests queue for the route {{ $labels.route }}. Add capacity, or raise its max_concurrency."

      - alert: TidemarkProvenanceLagging
        expr: max(tidemark_outbox_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Provenance does not reach the graph. Runs go on, and the journal keeps the records.

      - alert: TidemarkApprovalsUnattended
        expr: max(tidemark_approvals_oldest_seconds) > 86400
        labels: {severity: info}
        annotations:
          summary: A request has waited for a decision for over a day.
