package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// BenchmarkForEach runs one step over many items, on a fresh engine each time.
func BenchmarkForEach(b *testing.B) {
	for _, kind := range []struct{ name, step string }{
		{"read", `tool: rig/lookup, args: {key: "k{{ item }}"}`},
		{"write", `tool: rig/charge, args: {order: "o{{ item }}"}`},
		{"agent", `task: "Classify {{ item }}."`},
	} {
		for _, items := range []int{100, 1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", kind.name, items), func(b *testing.B) {
				measureDefinition(b, fmt.Sprintf("steps: [{id: each, for_each: 'lists.range(%d)', %s}]", items, kind.step), items, "items/s")
			})
		}
	}
}

// BenchmarkDense runs definitions in which each step depends on every step before it.
func BenchmarkDense(b *testing.B) {
	for _, steps := range []int{100, 1000} {
		b.Run(strconv.Itoa(steps), func(b *testing.B) {
			definition, ids := "steps:", []string{}
			for i := range steps {
				definition += fmt.Sprintf("\n- {id: s%d, tool: rig/lookup, depends_on: [%s]}", i, strings.Join(ids, ","))
				ids = append(ids, fmt.Sprint("s", i))
			}
			measureDefinition(b, definition, steps, "steps/s")
		})
	}
}

// measureDefinition times runs that must each reach the rig once per unit. It approves what they ask.
func measureDefinition(b *testing.B, definition string, units int, rate string) {
	h := newHome(b, "", rig.Options{})
	h.define("name: large\n" + definition)
	var envelope *ontology.Envelope
	for b.Loop() {
		h.rig.Reset()
		envelope = h.envelope("run", "large")
		if envelope.Status == ontology.Waiting {
			h.ok("approve", envelope.ApprovalRequest.ApprovalID)
			envelope = h.wait(envelope.RunID)
		}
		require.Equal(b, ontology.Completed, envelope.Status, envelope.Error)
		require.Equal(b, units, h.rig.Counts().Model+h.rig.Counts().Tools)
	}
	b.ReportMetric(float64(units*b.N)*float64(time.Second)/float64(b.Elapsed()), rate)
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.engine().PID)); err == nil { // Linux only
		peak, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
		b.ReportMetric(peak/1024, "peak-MiB")
	}
	history := h.closedHistory(string(envelope.RunID))
	b.ReportMetric(float64(len(history.Events)), "events")
	b.ReportMetric(float64(proto.Size(history))/1024, "history-KiB")
}
