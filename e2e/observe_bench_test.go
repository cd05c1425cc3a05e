package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
)

// BenchmarkConsole times whole page requests to an engine whose journal holds 100,000 runs.
func BenchmarkConsole(b *testing.B) {
	h := newHome(b, "")
	small := h.run(`{name: small, steps: [{id: a, task: Go}, {id: b, task: Go}, {id: c, tool: rig/charge, args: {order: x}, depends_on: [a, b]}]}`)
	var steps []string
	for i := range 200 {
		steps = append(steps, fmt.Sprintf("{id: s%d, tool: rig/echo, args: {}}", i))
	}
	large := h.run("{name: large, steps: [" + strings.Join(steps, ", ") + "]}")
	h.storeCopies(large.RunID, 100_000)

	v := h.visitor()
	for _, page := range []struct{ name, path, shows string }{
		{"runs", "/", "common-"},
		{"failed runs", "/?status=failed", "common-"},
		{"rare workflow", "/?workflow=rare-one", "rare-one <"},
		{"3 steps", "/runs/" + string(small.RunID), "rig/charge"},
		{"200 steps", "/runs/" + string(large.RunID), "s199"},
		{"approvals", "/approvals", "rig/charge"},
		{"catalog", "/catalog?q=large", "/catalog/workflow/large"},
		{"metrics", "/metrics", "tidemark_approvals_open 1"},
	} {
		b.Run(page.name, func(b *testing.B) {
			v.h = h.in(b)
			for b.Loop() {
				require.Contains(b, v.get(page.path), page.shows)
			}
		})
	}
}

// BenchmarkTracing gives two engines the same runs by turns, one of them with every span exported.
// The model and the tools answer at once, which is the worst case for tracing.
func BenchmarkTracing(b *testing.B) {
	const runsAtOnce, spansPerRun = 16, 1 + 4*9
	task := rig.Token(rig.Turn{Calls: rig.Calling("lookup", `{"key": "$n"}`).Calls, Repeat: 3}, rig.Turn{Text: "done"})
	definition := strings.ReplaceAll(`{name: load, steps: [{id: a, STEP}, {id: b, STEP}, {id: c, STEP, depends_on: [a]}, {id: d, STEP, depends_on: [b, c]}]}`,
		"STEP", `tools: [rig/lookup], task: "`+task+`"`)
	otlp := newCollector(b)
	homes := [2]*home{newHome(b, "", rig.Options{}), newHome(b, "", rig.Options{}).with("OTEL_EXPORTER_OTLP_ENDPOINT=" + otlp.httpURL)}
	batch := func(h *home) time.Duration { return h.completeRuns("load", runsAtOnce, runsAtOnce) }

	var wall, cpu [2]float64
	for i, h := range homes {
		h.define(definition)
		batch(h)
		cpu[i] = -cpuSeconds(h)
	}
	for round := 0; b.Loop(); round++ {
		for _, i := range []int{round % 2, 1 - round%2} {
			wall[i] += batch(homes[i]).Seconds()
		}
	}
	for i, h := range homes {
		cpu[i] += cpuSeconds(h)
		h.terminate()
	}
	require.Len(b, otlp.spans(), (b.N+1)*runsAtOnce*spansPerRun, "no span was dropped")
	b.ReportMetric(float64(b.N*runsAtOnce)/wall[0], "runs/s-off")
	b.ReportMetric(float64(b.N*runsAtOnce)/wall[1], "runs/s-on")
	b.ReportMetric(100*(1-wall[0]/wall[1]), "%-throughput-lost")
	b.ReportMetric(100*(cpu[1]/cpu[0]-1), "%-more-engine-cpu")
}

func cpuSeconds(h *home) float64 {
	_, metrics := h.rest(http.MethodGet, "/metrics", "")
	found := regexp.MustCompile(`\ntidemark_process_cpu_seconds_total (\S+)`).FindStringSubmatch(metrics)
	require.NotNil(h.t, found, metrics)
	return decode[float64](h.t, found[1])
}
