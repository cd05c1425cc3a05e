package provenance

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/graphtest"
	"github.com/tidemark-run/tidemark/internal/seal"
	o "github.com/tidemark-run/tidemark/ontology"
)

func edit(id, property string, value any) graph.Batch {
	return graph.Batch{Updates: []graph.Update{{ID: id, Set: graph.Props{property: value}}}}
}

func TestVerifyFindsTampering(t *testing.T) {
	onEachStore(t, func(f *fixture) {
		other := f.wholeRun()
		var run o.RunID
		trace := func(step string) string { return f.id(run, step) }
		call := func(sequence int) string { return callID(trace(""), sequence) }
		drop := func(id string) graph.Batch { return graph.Batch{Delete: []string{id}} }
		link := func(relation o.Relation, from, to string) []graph.Edge {
			return []graph.Edge{{From: from, Type: relation, To: to}}
		}
		clone := func(relation o.Relation, of, id string) graph.Batch {
			node := f.node(of)
			node.ID = id
			return graph.Batch{Put: []graph.Node{node}, Edges: link(relation, trace(""), id)}
		}
		for _, c := range []struct {
			want   string
			tamper func() graph.Batch
		}{
			{"call 1 was edited", func() graph.Batch { return edit(call(1), "status", "ok") }},
			{"call 0 was edited", func() graph.Batch { return edit(call(0), "sequence", 5) }},
			{"call 0 was edited", func() graph.Batch { return edit(call(0), "extra", true) }},
			{"call 2 was edited", func() graph.Batch { return clone(o.UsedTool, call(0), call(2)) }},
			{"call 2 was dropped", func() graph.Batch { return drop(call(2)) }},
			{"call 1 was dropped", func() graph.Batch { return graph.Batch{Unlink: link(o.UsedTool, trace("b"), call(1))} }},
			{"a call was added", func() graph.Batch { return clone(o.UsedTool, call(2), call(3)) }},
			{"a call was added", func() graph.Batch { return graph.Batch{Edges: link(o.UsedTool, trace("c"), call(0))} }},
			{"a call was added", func() graph.Batch {
				return graph.Batch{Edges: link(o.UsedTool, trace(""), callID(f.id(other, ""), 0))}
			}},
			{`step "a" was edited`, func() graph.Batch { return edit(trace("a"), "call_sequences", "0") }},
			{`step "c" was dropped`, func() graph.Batch { return drop(trace("c")) }},
			{`step "c" was added`, func() graph.Batch { return graph.Batch{Edges: link(o.HasRun, trace(""), f.id(other, "c"))} }},
			{`step "" was added`, func() graph.Batch { return graph.Batch{Edges: link(o.HasRun, trace(""), trace(""))} }},
			{"the trace was edited", func() graph.Batch { return edit(trace(""), "status", "running") }},
			{"the trace was edited", func() graph.Batch { return edit(trace(""), "seal", "") }},
			{"the outcome was edited", func() graph.Batch { return edit(outcomeID(trace("b")), "reward", 0.5) }},
			{"the outcome was dropped", func() graph.Batch { return drop(outcomeID(trace(""))) }},
		} {
			run = f.wholeRun()
			f.drain()
			require.Empty(f, f.problems(run, ""))
			f.commit(c.tamper())
			assert.Equal(f, []string{c.want}, f.problems(run, ""))
		}
		assert.Empty(f, f.problems(other, ""))
		assert.Empty(f, f.problems(other, "a"))
	})
}

func TestACallRecordedAfterItsStepVerifies(t *testing.T) {
	f, run := newFixture(t, graphtest.SQLite(t)), o.NewRunID()
	f.end(run, "a")
	f.drain()
	f.call(run, "a")
	f.end(run, "")
	f.drain()
	assert.Equal(t, o.Completed, f.trace(run, "a").Status)
	assert.Empty(t, f.problems(run, ""))
	f.commit(graph.Batch{Delete: []string{callID(f.id(run, ""), 0)}})
	assert.Equal(t, []string{"call 0 was dropped"}, f.problems(run, ""))
}

func TestVerifyNeedsTheKeyThatSealed(t *testing.T) {
	f := newFixture(t, graphtest.SQLite(t))
	run := f.wholeRun()
	f.drain()
	var err error
	f.keys, err = seal.NewKeyring(seal.GenerateKey(), secret)
	require.NoError(t, err)
	assert.Empty(t, f.problems(run, ""))

	f.keys, err = seal.NewKeyring(seal.GenerateKey())
	require.NoError(t, err)
	_, err = f.Verify(t.Context(), f.id(run, ""))
	assert.ErrorContains(t, err, f.box.key.ID)
}

func TestSealsSurviveACopyToNeo4j(t *testing.T) {
	from, to := newFixture(t, graphtest.SQLite(t)), newFixture(t, onNeo4j(t))
	run := from.wholeRun()
	from.drain()
	_, _, err := graph.Copy(t.Context(), to.store, from.store)
	require.NoError(t, err)
	assert.Empty(t, to.problems(run, ""))
	assert.Equal(t, from.trace(run, ""), to.trace(run, ""))
	assert.Equal(t, from.stats(), to.stats())
}

func TestRangesRoundTrip(t *testing.T) {
	assert.Equal(t, "0-2,4,6-7", formatRanges([]int{0, 1, 2, 4, 6, 7}))
	rapid.Check(t, func(t *rapid.T) {
		numbers := slices.Compact(slices.Sorted(slices.Values(rapid.SliceOf(rapid.IntRange(0, 40)).Draw(t, "numbers"))))
		assert.Equal(t, numbers, parseRanges(formatRanges(numbers)))
	})
}
