package provenance

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/graphtest"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestWhatFeedsAReward(t *testing.T) {
	f, run := newFixture(t, graphtest.SQLite(t)), o.NewRunID()
	ended := func(kind, name string, status o.Status, skills ...string) func(*o.TraceRecord) {
		return func(trace *o.TraceRecord) {
			trace.Kind, trace.Name, trace.Status, trace.Skills = kind, name, status, skills
		}
	}
	f.call(run, "a", failing)
	f.call(run, "a", failing, func(call *o.CallRecord) { call.Sent = false })
	f.end(run, "a", ended("workflow", "w", o.Failed, "tried"))
	f.end(run, "b", ended("workflow", "w", o.Blocked, "untried"))
	f.end(run, "", ended("workflow", "w", o.Degraded, "tried"), func(trace *o.TraceRecord) {
		trace.Rewards = map[string]float64{"shape:code:lean": 0.9, strings.Repeat("x", graph.MaxID): 1}
	})
	run = o.NewRunID()
	f.end(run, "a", ended("skill", "alone", o.Completed, "alone"))
	f.end(run, "", ended("skill", "alone", o.Completed, "alone"))
	f.end(o.NewRunID(), "", ended("tool", "git/log", o.Completed))
	f.drain()

	rewards, err := f.Rewards(t.Context(), "tool:git/log", "skill:tried", "skill:untried", "skill:alone", "workflow:w", "shape:code:lean")
	require.NoError(t, err)
	assert.InDeltaMapValues(t, map[string]float64{
		"tool:git/log": 0.35, "skill:tried": 0.35, "skill:untried": 0.5, "skill:alone": 0.65, "workflow:w": 0.425, "shape:code:lean": 0.62,
	}, rewards, 1e-9)
}

func TestStats(t *testing.T) {
	onEachStore(t, func(f *fixture) {
		assert.Empty(f, f.stats())
		f.wholeRun()
		f.drain()
		f.wholeRun(func(trace *o.TraceRecord) { trace.Status, trace.DurationMS = o.Failed, 150 })
		f.drain()
		stats := f.stats("workflow", "tool")
		assert.Len(f, stats, 2)
		assert.InDelta(f, 2.0/3, stats["tool:git/log"].SuccessRate, 1e-9)
		workflow := stats["workflow:notes"]
		assert.InDelta(f, 0.455, workflow.Reward, 1e-9)
		workflow.Reward = 0
		assert.Equal(f, Stat{
			Kind: "workflow", Name: "notes", Count: 2, Successes: 1, SuccessRate: 0.5, MeanDurationMS: 100,
			Usage: o.Usage{InputTokens: 200, OutputTokens: 14}, LastUsed: timestamp(noon),
		}, workflow)
	})
}
