package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// BenchmarkCriticalPath runs four lanes of five steps that take 0.1 to 1.5 s, and a join.
func BenchmarkCriticalPath(b *testing.B) {
	h, random := newHome(b, "", rig.Options{}), rand.New(rand.NewPCG(1, 1))
	definition, longest := "name: uneven\nsteps:\n  - {id: join, task: x, depends_on: [s0-4, s1-4, s2-4, s3-4]}\n", 0
	for lane := range 4 {
		total, needs := 0, ""
		for n := range 5 {
			delay := 100 + random.IntN(1400)
			definition += fmt.Sprintf("  - {id: s%d-%d, task: %s, depends_on: [%s]}\n", lane, n, rig.Token(rig.Turn{Text: "ok", DelayMS: delay}), needs)
			total, needs = total+delay, fmt.Sprintf("s%d-%d", lane, n)
		}
		longest = max(longest, total)
	}
	h.define(definition)
	for b.Loop() {
		_, answer := h.rest("POST", "/api/runs", `{"workflow": "uneven", "wait_seconds": 60}`)
		require.Equal(b, ontology.Completed, decode[ontology.Envelope](b, answer).Status)
	}
	b.ReportMetric(100*(float64(b.Elapsed().Milliseconds())/float64(b.N*longest)-1), "%-over-critical-path")
}

// BenchmarkSlowModel holds 1,000 steps in model requests of 20 s at once.
func BenchmarkSlowModel(b *testing.B) {
	h := newHome(b, "models: {default: {base_url: '$RIG/v1', max_concurrency: 2000}}", rig.Options{})
	definition := "name: wide\nsteps:\n"
	for n := range ontology.MaxSteps {
		definition += fmt.Sprintf("  - {id: s%d, tools: [rig/*], task: %s}\n", n, rig.Token(rig.Turn{Text: "ok", DelayMS: 20_000}))
	}
	for b.Loop() {
		h.rig.Reset()
		require.Equal(b, ontology.Completed, h.run(definition).Status)
		requests := h.rig.Log().Model
		require.Len(b, requests, ontology.MaxSteps)
		require.Less(b, requests[len(requests)-1].AtMS, requests[0].DoneMS, "they were not all in flight at once")
	}
	b.ReportMetric(memoryMB(b, h.engine().PID, "VmHWM"), "peak-MB")
}

// BenchmarkWaitingRuns compares the CPU that an engine uses with no runs and with 10,000 that wait for approval.
func BenchmarkWaitingRuns(b *testing.B) {
	h := newHome(b, "", rig.Options{})
	h.define("name: gated\nsteps: [{id: gate, kind: gate}]")
	pid := h.engine().PID
	for b.Loop() {
		b.ReportMetric(cpuPercent(b, pid), "%-core-empty")
		var starters errgroup.Group
		starters.SetLimit(16)
		api := h.api()
		for range 10_000 {
			starters.Go(func() error {
				return api.Post(b.Context(), "/runs", map[string]any{"workflow": "gated", "wait_seconds": 60}, nil)
			})
		}
		require.NoError(b, starters.Wait())
		time.Sleep(15 * time.Second) // for the timers of the tasks that started them to pass
		b.ReportMetric(cpuPercent(b, pid), "%-core-waiting")
		b.ReportMetric(memoryMB(b, pid, "VmRSS"), "MB")
	}
}

// cpuPercent is the share of one core that a process uses over a minute, which holds two sweeps of the janitor.
func cpuPercent(b *testing.B, pid int) float64 {
	ticks := func() (sum float64) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		require.NoError(b, err)
		_, rest, _ := strings.Cut(string(stat), ") ")
		for _, field := range strings.Fields(rest)[11:13] { // user and system time, in hundredths of a second
			n, err := strconv.ParseFloat(field, 64)
			require.NoError(b, err)
			sum += n
		}
		return sum
	}
	before := ticks()
	time.Sleep(time.Minute)
	return (ticks() - before) / 60
}
