package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

var storedRuns = flag.Int("runs", 100_000, "how many runs BenchmarkCommands makes for its second round")

// BenchmarkCommands times whole commands, process start included, and the endpoints that read:
// on a new home, and again after many runs.
func BenchmarkCommands(b *testing.B) {
	h := newHome(b, "", rig.Options{})
	file := h.write("flow.yaml", "name: flow\ndescription: Look a thing up.\nsteps: [{id: a, tool: rig/lookup}, {id: b, task: Sum up, depends_on: [a]}]")
	id := string(h.envelope("run", file, "--capture").RunID)
	for _, stored := range []int{0, *storedRuns} {
		b.Run(fmt.Sprint("runs=", stored), func(b *testing.B) {
			h.in(b).makeRuns(stored)
			for _, command := range [][]string{
				{"version"}, {"check", file}, {"ingest", file}, {"list", "workflows"}, {"list", "tools"}, {"show", "flow"}, {"search", "look"},
				{"run", "flow"}, {"ask", "hello"}, {"runs"}, {"status", id}, {"output", id}, {"transcript", id}, {"trace", id}, {"verify", id},
				{"why", id}, {"approvals"}, {"stats"}, {"schedule", "list"}, {"token", "list"}, {"env"},
			} {
				b.Run(command[0], func(b *testing.B) {
					for b.Loop() {
						h.in(b).ok(command...)
					}
				})
			}
			for _, path := range []string{
				"/api/runs", "/api/runs?status=failed", "/api/runs/ID", "/api/runs/ID/outline", "/api/approvals", "/api/catalog?q=look", "/api/tools",
				"/api/stats", "/metrics", "/readyz", "/", "/runs/ID", "/catalog/workflow/flow", "/temporal/api/v1/namespaces/default/workflows",
			} {
				b.Run("GET"+path, func(b *testing.B) {
					for b.Loop() {
						status, answer := h.in(b).rest("GET", strings.Replace(path, "ID", id, 1), "")
						require.Equal(b, http.StatusOK, status, answer)
					}
				})
			}
			b.Run("janitor", func(b *testing.B) {
				c := h.in(b).temporal()
				for b.Loop() {
					sweep, err := c.ExecuteWorkflow(b.Context(), client.StartWorkflowOptions{TaskQueue: o.TaskQueue}, o.WorkflowJanitor)
					require.NoError(b, err)
					require.NoError(b, sweep.Get(b.Context(), nil))
				}
			})
		})
	}
}

// makeRuns runs a workflow of one call, and logs the pace and what the engine holds after each fifth.
func (h *home) makeRuns(runs int) {
	const parts = 5
	h.define("{name: filler, steps: [{id: a, tool: rig/lookup}]}")
	for made := 0; made < runs; made += runs / parts {
		took := h.completeRuns("filler", runs/parts, 32)
		h.t.Logf("%d runs, at %.0f a second: %.0f MB resident, %+v",
			made+runs/parts, float64(runs/parts)/took.Seconds(), memoryMB(h.t, h.engine().PID, "VmRSS"), h.footprint())
	}
	if runs > 0 {
		time.Sleep(15 * time.Second) // for the timers of their tasks to pass
	}
}
